#include "proto/base/installed.h"

#include <libgen.h>
#include <limits.h>
#include <unistd.h>

#include "proto/base/util.h"

char *hf_program_beside(const char *name)
{
    char own_path[PATH_MAX] = "";
    (void)!readlink("/proc/self/exe", own_path, sizeof own_path - 1);
    return hf_format("%s/%s", dirname(own_path), name);
}
