/* The dynamic section and symbols of an object that has been mapped, and need not have been relocated. */
#pragma once

#include <link.h>
#include <stddef.h>

/* 0 if it is absent. */
size_t hf_dynamic_value(const struct link_map *object, long tag);
const void *hf_dynamic_table(const struct link_map *object, long tag);

/* The first symbols of the table, among which are all that the object imports. */
size_t hf_import_count(const struct link_map *object);

/* NULL unless the object defines it. */
const ElfW(Sym) * hf_definition(const struct link_map *object, const char *name);
