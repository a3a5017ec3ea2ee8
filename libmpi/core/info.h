/* Info objects: keys and values, in the order in which the keys were first set. */
#pragma once

#include "libmpi/base/error.h"

struct hf_info {
    struct hf_object object;
    struct hf_info_entry {
        char *key, *value;
    } * entries;
    size_t count;
};

#define HF_INFO_ENV ((struct hf_info *)hf_predefined[(uintptr_t)MPI_INFO_ENV])

/* Returns a copy of `model`, or an empty info object if `model` is NULL. */
struct hf_info *hf_info_new(const struct hf_info *model);

/* The key's value. NULL if the key is not set, or `info` is NULL. */
const char *hf_info_value(const struct hf_info *info, const char *key);

/* Whether a value is `word`, whatever its letter case and the spaces around it. `value` may be NULL. */
bool hf_info_says(const char *value, const char *word);

/* The key's value as an integer, ignoring spaces around it. Negative if the key is missing or is not a whole number. */
MPI_Count hf_info_number(const struct hf_info *info, const char *key, int base);

void hf_info_put(struct hf_info *info, const char *key, const char *value);
void hf_info_put_number(struct hf_info *info, const char *key, MPI_Count number);

/* Removes `key`, and returns whether it was set. */
bool hf_info_remove(struct hf_info *info, const char *key);

/* Returns a string as MPI_Info_get_string does: copies as much of `text` as fits in the `*room` bytes of `buffer`, and
 * sets `*room` to the size of the whole string, with its NUL. */
void hf_give_string(const char *text, int *room, char *buffer);
