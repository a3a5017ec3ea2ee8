/* Kills the process at a named step that a test has chosen. This file is linked only in a build with CRASH_POINTS=1. */
#include "proto/base/crash_point.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/base/util.h"

static struct crash {
    char point[64], last_point[64];
    long count;
    char *arrivals_path, *crashed_path;
    _Atomic bool is_mine;
} crashes[4];
static size_t crash_count;

__attribute__((constructor)) static void read_plan(void)
{
    const char *plan = getenv("HF_CRASH_AT"), *folder = getenv("HF_CRASH_FOLDER");
    for (int length; plan && folder && crash_count < HF_COUNT_OF(crashes); plan += length, crash_count++) {
        struct crash *crash = &crashes[crash_count];
        if (sscanf(plan, "%63s %ld %63s%n", crash->point, &crash->count, crash->last_point, &length) != 3)
            return;
        crash->arrivals_path = hf_format("%s/arrivals.%zu", folder, crash_count);
        crash->crashed_path = hf_format("%s/crashed.%zu", folder, crash_count);
    }
}

/* Increments a counter that processes share, by appending a byte to the file `path`. Returns the new count, or 0 on an
 * error. O_APPEND is atomic, so each caller gets a distinct count. */
static long count_in(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0)
        return 0;
    long count = write(fd, ".", 1) == 1 ? lseek(fd, 0, SEEK_CUR) : 0;
    close(fd);
    return count;
}

void hf_crash_point_reach(const char *name)
{
    for (struct crash *crash = crashes; crash < crashes + crash_count; crash++) {
        if (!strcmp(name, crash->point) && (crash == crashes || !access(crash[-1].crashed_path, F_OK)) &&
            count_in(crash->arrivals_path) == crash->count)
            crash->is_mine = true;
        if (crash->is_mine && !strcmp(name, crash->last_point) && count_in(crash->crashed_path))
            raise(SIGKILL);
    }
}
