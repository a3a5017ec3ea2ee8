/* Puts this library's wrappers in place in a process that has loaded it late, as if it had been preloaded. */
#pragma once

/* Returns NULL, or what went wrong. */
const char *hf_rebind(void);
