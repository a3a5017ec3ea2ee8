/* Converts host names and numbers to and from ranges such as "n[01-16]". The caller frees the strings that the hf_fold_
 * functions return. */
#pragma once

#include "proto/base/text.h"

/* Folds names into a list such as "login,n[01-16,20]". It sorts `names`. */
char *hf_fold_names(const char **names, size_t count);

/* Folds numbers, in any order, into a list such as "0-3,8". */
char *hf_fold_numbers(const uint32_t *numbers, size_t count);

/* Sorts `numbers`, and appends them as ranges to the comma-separated list in `text`. `mark` goes before each number:
 * "p" gives "p4-p7". */
void hf_append_ranges(struct hf_buffer *text, const char *mark, uint32_t *numbers, size_t count);

void hf_sort_numbers(uint32_t *numbers, size_t count);

/* Like strcspn, returns the length of `text` up to the first character in `stops`, but ignores any inside [ ]. */
size_t hf_span_outside_brackets(const char *text, const char *stops);

/* Expands the first bracketed range in `pattern`, which must have one, and calls `take` with each result. For example,
 * r[1-2]n[1-4] gives r1n[1-4] and r2n[1-4]. Returns NULL, or a text that says what is wrong with the range. */
const char *hf_expand_range(const char *pattern, void (*take)(void *data, const char *name), void *data);

/* Expands a list such as "login,n[01-16,20]", and appends the names to `*names`. A malformed list is a usage error. */
void hf_unfold_names(const char *list, char ***names, size_t *count);
