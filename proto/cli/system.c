#include "proto/cli/system.h"

#include <errno.h>
#include <sys/stat.h>

#include "proto/wire/socket.h"

const char *hf_system_cluster_sign(void)
{
    /* A daemon that was started with flags alone has no config file. One that was killed leaves its socket. */
    static const char *const signs[] = {HF_SYSTEM_CONFIG, HF_SYSTEM_KEY, HF_SYSTEM_SOCKET};
    struct stat file;
    for (size_t i = 0; i < HF_COUNT_OF(signs); i++)
        if (!lstat(signs[i], &file) || errno == EACCES)
            return signs[i];
    return NULL;
}
