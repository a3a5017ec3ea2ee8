/* slot FOLDER SLOTS: a short job that fails if its node has more jobs at once than slots. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char path[PATH_MAX], host[HOST_NAME_MAX + 1] = "";
    if (argc != 3 || gethostname(host, sizeof host - 1))
        return 2;
    snprintf(path, sizeof path, "%s/%s.slots", argv[1], host);
    int fd = open(path, O_RDWR);
    for (int slot = 0; slot < atoi(argv[2]); slot++)
        if (!fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = slot, .l_len = 1}))
            return usleep(1000);
    return 1;
}
