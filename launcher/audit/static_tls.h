/* When an audit library is in use, glibc sizes the static thread-local storage (TLS) before it has seen the program's
 * libraries, and keeps only a small reserve for them. Libraries that need more, such as jemalloc and ThreadSanitizer,
 * would fail to load. So a program that has such a library is re-executed with a larger reserve, before any of its code
 * has run. */
#pragma once

#include <link.h>

/* Reads from the environment how much static TLS was reserved, if this process has been re-executed. Call it once,
 * before hf_static_tls_count. */
void hf_static_tls_start(void);

/* Adds the static TLS that `object` needs to a running total, and re-executes the program if the total no longer fits
 * glibc's reserve. Call it for each object that is loaded at start-up, beginning with the program itself. */
void hf_static_tls_count(const struct link_map *object);
