/* A hash table from 64-bit keys to pointers that are not NULL. A zeroed struct is an empty map. */
#pragma once

#include "proto/base/util.h"

struct hf_map {
    struct hf_map_slot {
        uint64_t key;
        void *value;
    } * slots;
    size_t capacity, count;
};

/* Loops over the map's values. The loop's body must not add or remove keys. */
#define HF_MAP_EACH(item, map, type) \
    for (type *item = NULL, *item##_at = NULL; (item = hf_map_next(map, (void **)&item##_at));)

void *hf_map_get(const struct hf_map *map, uint64_t key);
void hf_map_put(struct hf_map *map, uint64_t key, void *value);
/* Stores `value` only if the key is absent. Returns the existing value, or NULL. */
void *hf_map_add(struct hf_map *map, uint64_t key, void *value);
void *hf_map_remove(struct hf_map *map, uint64_t key);
void hf_map_clear(struct hf_map *map);

static inline void *hf_map_next(const struct hf_map *map, void **position)
{
    for (size_t at = (size_t)*position; at < map->capacity; at++) {
        if (map->slots[at].value) {
            *position = (void *)(at + 1);
            return map->slots[at].value;
        }
    }
    return NULL;
}
