/* Lists a folder without allocating memory, as is needed while other threads are stopped. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

/* Calls `visit` with each name in the folder, until it returns false. Returns whether it got through them all. */
static inline bool hf_folder_each(int folder, bool (*visit)(int folder, const char *name, void *data), void *data)
{
    _Alignas(struct dirent64) char bytes[2048];
    ssize_t got;
    lseek(folder, 0, SEEK_SET);
    while ((got = getdents64(folder, bytes, sizeof bytes)) > 0) {
        for (char *at = bytes; at < bytes + got; at += ((struct dirent64 *)(void *)at)->d_reclen) {
            const char *name = ((struct dirent64 *)(void *)at)->d_name;
            if (strcmp(name, ".") && strcmp(name, "..") && !visit(folder, name, data))
                return false;
        }
    }
    return !got;
}
