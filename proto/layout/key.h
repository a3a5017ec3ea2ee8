/* A standing cluster's key file: one line, "holdfast-key-1 " and 64 hexadecimal digits.
 *
 * Both functions return NULL, or a problem that names the file and that the caller frees. */
#pragma once

#include <stdint.h>

enum { HF_KEY_BYTES = 32 };

/* Writes a new key, with mode 0600. An existing file is left alone. */
char *hf_key_file_create(const char *path);

/* Refuses a file that belongs to another user than this one or root, or that others can read or write. */
char *hf_key_file_read(const char *path, uint8_t key[HF_KEY_BYTES]);
