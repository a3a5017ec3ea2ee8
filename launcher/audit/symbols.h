/* Reads the dynamic section and the symbols of an ELF object. The loader must have mapped the object, but need not have
 * relocated it yet. */
#pragma once

#include <link.h>
#include <stddef.h>

/* The value of the dynamic section's entry `tag`, or 0 if there is none. */
size_t hf_dynamic_value(const struct link_map *object, long tag);
const void *hf_dynamic_table(const struct link_map *object, long tag);

/* Returns a number N such that every symbol that the object imports is among the first N of its symbol table. */
size_t hf_import_count(const struct link_map *object);

/* Returns the object's symbol `name`, or NULL if the object does not itself define that symbol. */
const ElfW(Sym) * hf_definition(const struct link_map *object, const char *name);

/* Maps a shared library for the functions above, without loading it. Returns how many bytes are mapped at
 * `object->l_addr`, or 0 if the file is no library for this machine. */
size_t hf_object_map(const char *path, struct link_map *object);
