#include "daemon/base/folders.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "proto/base/util.h"

bool hf_make_folders(const char *path)
{
    struct stat existing;
    if (!stat(path, &existing))
        return true;
    if (errno != ENOENT)
        return false;
    char *copy = hf_format("%s", path);
    bool made = hf_make_folders(dirname(copy)) && (mkdir(path, 0755) ? errno == EEXIST : !chmod(path, 0755));
    free(copy);
    return made;
}
