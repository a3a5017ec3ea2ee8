/* glibc takes a thread's local storage out of its stack. */
#pragma once

#include <stddef.h>

size_t hf_thread_local_bytes(void);
