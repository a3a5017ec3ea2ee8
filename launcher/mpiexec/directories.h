#pragma once

#include <stdbool.h>

/* Makes a directory and its parents, if need be. On failure, returns false and sets errno. */
bool hf_directory_make(const char *path);
