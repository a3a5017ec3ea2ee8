/* Makes sure that the ranks' nodes all have the same checkpoint directory. If they did not, each would write its own
 * parts, and no version would ever be whole. */
#pragma once

#include <stdbool.h>

/* For a group's first rank. Returns whether the directory now has this job's mark. */
bool hf_directory_mark(void);

bool hf_directory_shows_mark(void);
