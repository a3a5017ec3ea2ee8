/* Redirects libc calls to this library's wrappers in a process that loaded it with dlopen instead of LD_PRELOAD. */
#pragma once

/* Redirects the calls. Returns NULL on success, or else what went wrong. */
const char *hf_rebind(void);
