#pragma once

#include <stdbool.h>

/* Makes a directory and its parents, if need be. Fails with errno. */
bool hf_directory_make(const char *path);
