/* Info objects: keys and values, in the order in which the keys were first set. */
#pragma once

#include "libmpi/runtime/error.h"

struct hf_info {
    struct hf_object object;
    struct hf_info_entry {
        char *key, *value;
    } * entries;
    size_t count;
};

#define HF_INFO_ENV ((struct hf_info *)hf_predefined[(uintptr_t)MPI_INFO_ENV])

/* A copy of `model`, or an empty one if that is NULL. */
struct hf_info *hf_info_new(const struct hf_info *model);

/* NULL if the key, or `info` itself, is missing. */
const char *hf_info_value(const struct hf_info *info, const char *key);

void hf_info_put(struct hf_info *info, const char *key, const char *value);

/* Returns whether the key was there. */
bool hf_info_remove(struct hf_info *info, const char *key);
