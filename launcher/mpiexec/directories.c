#include "launcher/mpiexec/directories.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base/util.h"

bool hf_directory_make(const char *path)
{
    bool made = true;
    for (size_t length = 1; made && length <= strlen(path); length++) {
        if (path[length] && path[length] != '/')
            continue;
        char *prefix = hf_format("%.*s/", (int)length, path);
        made = !access(prefix, F_OK) || (errno == ENOENT && (!mkdir(prefix, 0777) || errno == EEXIST));
        free(prefix);
    }
    return made;
}
