/* A standing cluster's key file has one line: "holdfast-key-1 " and 64 hexadecimal digits.
 *
 * The functions return NULL on success, or else an error message that names the file. The caller frees the message. */
#pragma once

#include <stdint.h>

enum { HF_KEY_BYTES = 32 };

/* Creates a file with a new key and mode 0600. Never overwrites an existing file. */
char *hf_key_file_create(const char *path);

/* Writes the file anew, so that a power cut leaves either the old one or the new. */
char *hf_key_file_replace(const char *path, const uint8_t key[HF_KEY_BYTES]);

/* Reads the key. Refuses a file whose owner is neither this user nor root, or that other users can read or write. */
char *hf_key_file_read(const char *path, uint8_t key[HF_KEY_BYTES]);
