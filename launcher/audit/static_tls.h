/* With an audit library, glibc sizes the static thread-local block before it has seen the program's libraries. Those
 * that need more than its small reserve, such as jemalloc and ThreadSanitizer, would fail to load. Such a program is
 * started again with a larger reserve, before any of its code has run. */
#pragma once

#include <link.h>

/* Call once, before hf_static_tls_count. */
void hf_static_tls_start(void);

/* Adds up the static TLS of each object loaded at start-up, the program first. Re-executes if the reserve is short. */
void hf_static_tls_count(const struct link_map *object);
