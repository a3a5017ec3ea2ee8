/* The dynamic section and symbols of an object that has been mapped, and need not have been relocated. */
#pragma once

#include <link.h>
#include <stddef.h>

/* The value of the dynamic section's entry `tag`, or 0 if there is none. */
size_t hf_dynamic_value(const struct link_map *object, long tag);
const void *hf_dynamic_table(const struct link_map *object, long tag);

/* A count of leading entries of the symbol table, among which are all the symbols that the object imports. */
size_t hf_import_count(const struct link_map *object);

/* The symbol `name`, or NULL unless the object itself defines it. */
const ElfW(Sym) * hf_definition(const struct link_map *object, const char *name);
