#pragma once

#include <stddef.h>

enum { HF_PASSED_FD_LIMIT = 64 };

/* Descriptors received over a Unix socket (SCM_RIGHTS), oldest first. */
struct hf_passed_fds {
    int fds[HF_PASSED_FD_LIMIT];
    size_t count;
};
