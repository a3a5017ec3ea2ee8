/* Makes sure that the ranks' nodes all have the same checkpoint directory. If they did not, each would write its own
 * parts, and no version would ever be whole. */
#pragma once

#include <stdbool.h>

/* Rank 0 writes the job's id to the directory as a mark, and the others look for it. True means that it is there. */
bool hf_directory_mark(void);

bool hf_directory_shows_mark(void);
