/* For tests that look at the library's descriptors, whose numbers lie above the soft limit. */
#pragma once

#include <dirent.h>

#include "tests/support/check.h"

/* The lowest open descriptor above `fd`, or -1. */
static inline int next_descriptor(int fd)
{
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    int next = -1;
    for (struct dirent *entry; (entry = readdir(folder));) {
        int found = (int)strtol(entry->d_name, NULL, 10);
        if (found > fd && found != dirfd(folder) && (next < 0 || found < next))
            next = found;
    }
    closedir(folder);
    return next;
}
