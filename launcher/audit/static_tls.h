/* With an audit library, glibc sizes the static thread-local block before it has seen the program's libraries. Those
 * that need more than its small reserve, such as jemalloc and ThreadSanitizer, would fail to load. Such a program is
 * started again with a larger reserve, before any of its code has run. */
#pragma once

#include <link.h>

/* Before any object is counted. */
void hf_static_tls_start(void);

/* For each object that is loaded at the start, the program first. May start the process again. */
void hf_static_tls_count(const struct link_map *object);
