#pragma once

#include <stdbool.h>

/* Makes a folder and those above it that are missing, for all to enter. Fails with errno. */
bool hf_make_folders(const char *path);
