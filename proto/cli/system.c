#include "proto/cli/system.h"

#include <errno.h>
#include <sys/stat.h>

#include "proto/wire/socket.h"

const char *hf_system_cluster_sign(void)
{
    /* Any of these files is enough. The socket counts because a daemon that is configured by flags alone has no config
     * file, and the socket remains even if that daemon is killed. */
    static const char *const signs[] = {HF_SYSTEM_CONFIG, HF_SYSTEM_KEY, HF_SYSTEM_SOCKET};
    struct stat file;
    for (size_t i = 0; i < HF_COUNT_OF(signs); i++)
        if (!lstat(signs[i], &file) || errno == EACCES)
            return signs[i];
    return NULL;
}
