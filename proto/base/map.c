/* Open addressing with linear probing. Removal shifts entries back, so there are no tombstones. */
#include "proto/base/map.h"

#include <stdlib.h>

/* Each group of this many consecutive keys hashes to adjacent slots. That saves cache misses, since keys such as MPI
 * tags are often consecutive. */
enum { RUN_LENGTH = 4 };

static size_t home_of(const struct hf_map *map, uint64_t key)
{
    uint64_t run = key / RUN_LENGTH;
    return (size_t)((((run ^ run >> 30) * 0x9e3779b97f4a7c15u) >> 32) * RUN_LENGTH + (key ^ key >> 4) % RUN_LENGTH) &
           (map->capacity - 1);
}

static inline struct hf_map_slot *slot_for(const struct hf_map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static void grow(struct hf_map *map)
{
    struct hf_map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 8;
    map->slots = hf_allocate(map->capacity * sizeof *map->slots);
    for (size_t at = 0; at < old.capacity; at++)
        if (old.slots[at].value)
            *slot_for(map, old.slots[at].key) = old.slots[at];
    free(old.slots);
}

void *hf_map_get(const struct hf_map *map, uint64_t key)
{
    return map->count ? slot_for(map, key)->value : NULL;
}

/* Returns the key's slot. If the key is absent, returns an empty slot and counts it as used; the caller must fill
 * it. */
static struct hf_map_slot *claim(struct hf_map *map, uint64_t key)
{
    if (map->count * 2 >= map->capacity)
        grow(map);
    struct hf_map_slot *slot = slot_for(map, key);
    map->count += !slot->value;
    return slot;
}

void hf_map_put(struct hf_map *map, uint64_t key, void *value)
{
    *claim(map, key) = (struct hf_map_slot){key, value};
}

void *hf_map_add(struct hf_map *map, uint64_t key, void *value)
{
    struct hf_map_slot *slot = claim(map, key);
    void *had = slot->value;
    if (!had)
        *slot = (struct hf_map_slot){key, value};
    return had;
}

void *hf_map_remove(struct hf_map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    size_t mask = map->capacity - 1, hole = (size_t)(slot_for(map, key) - map->slots);
    void *value = map->slots[hole].value;
    if (!value)
        return NULL;
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    return value;
}

void hf_map_clear(struct hf_map *map)
{
    free(map->slots);
    *map = (struct hf_map){0};
}
