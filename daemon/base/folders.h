#pragma once

#include <stdbool.h>

/* Like `mkdir -p`, with mode 0755 whatever the umask. On failure, returns false and sets errno. */
bool hf_make_folders(const char *path);
