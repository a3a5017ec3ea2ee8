/* Looks up the functions and source lines of locations (proto/wire/location.h), by running holdfast-symbols. */
#pragma once

#include "proto/base/map.h"

/* A zeroed struct is empty. Its memory is never freed. */
struct hf_symbols {
    struct hf_map texts;
    const char **wanted;
    size_t wanted_count;
};

/* Name each location, then look all of them up at once, and then get their texts. */
void hf_symbols_want(struct hf_symbols *symbols, const char *location);
void hf_symbols_look_up(struct hf_symbols *symbols);

/* Such as "solve at heat.c:12". The callers into which that function was inlined follow, after tabs. */
const char *hf_symbols_text(const struct hf_symbols *symbols, const char *location);
