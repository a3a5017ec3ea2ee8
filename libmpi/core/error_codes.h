/* Error codes and their strings. A predefined code is its own class; users may add classes, and codes in any class. */
#pragma once

#include "libmpi/base/error.h"

/* The value of the attribute MPI_LASTUSEDCODE. */
extern int hf_last_used_code __attribute__((visibility("hidden")));

/* The description of a predefined or user-added error code. NULL if `code` is neither. */
const char *hf_error_code_text(int code);

int hf_error_class(int code, int *class);
int hf_error_string(int code, char *text, int *length);

int hf_add_error_class(int *class);
int hf_add_error_code(int class, int *code);
int hf_add_error_string(int code, const char *text);
int hf_remove_error_class(int class);
int hf_remove_error_code(int code);
int hf_remove_error_string(int code);
