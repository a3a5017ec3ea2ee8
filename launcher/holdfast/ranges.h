/* Names and numbers, folded into ranges and back. The caller frees what is returned. */
#pragma once

#include "launcher/holdfast/holdfast.h"

/* "login,n[01-16,20]". It sorts the names. */
char *hf_fold_names(const char **names, size_t count);

/* "0-3,8", for numbers in any order. */
char *hf_fold_numbers(const uint32_t *numbers, size_t count);

/* Appends the names that a list such as "login,n[01-16,20]" stands for. A malformed one is a usage error. */
void hf_unfold_names(const char *list, char ***names, size_t *count);
