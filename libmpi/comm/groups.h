/* The calls on groups. All are local. */
#pragma once

#include "libmpi/core/group.h"

int hf_group_translate_ranks(struct hf_group *from, int count, const int ranks[], struct hf_group *to,
                             int translated[]);
int hf_group_union(struct hf_group *first, struct hf_group *second, struct hf_group **result);
int hf_group_intersection(struct hf_group *first, struct hf_group *second, struct hf_group **result);
int hf_group_difference(struct hf_group *first, struct hf_group *second, struct hf_group **result);
int hf_group_incl(struct hf_group *group, int count, const int ranks[], struct hf_group **result);
int hf_group_excl(struct hf_group *group, int count, const int ranks[], struct hf_group **result);
int hf_group_range_incl(struct hf_group *group, int count, int ranges[][3], struct hf_group **result);
int hf_group_range_excl(struct hf_group *group, int count, int ranges[][3], struct hf_group **result);
int hf_group_free(struct hf_group **group);
