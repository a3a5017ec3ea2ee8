/* Which of Holdfast's libraries stands in for another MPI's. Each result is a path from Holdfast's lib folder, or NULL.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

bool hf_is_holdfast(const struct link_map *library);

/* Goes by the name of the library's file. */
const char *hf_replacement_by_name(const char *file);

/* Goes by the symbols that the library at `path` defines. `assumed_abi` is the value of --abi, or NULL. */
const char *hf_replacement_by_symbols(const char *path, const char *assumed_abi);
