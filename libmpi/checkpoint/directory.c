/* Whether this process has written or seen the mark, which it need do only once. The mark is the job's id, stored in
 * mpiexec's lock file so that no extra file is left behind. */
#include "libmpi/checkpoint/directory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "libmpi/base/state.h"
#include "proto/layout/checkpoint_format.h"

static bool marked;

static int open_lock_file(int flags)
{
    char *path = hf_format("%s/.lock", hf_state.welcome->checkpoint_directory);
    int fd = open(path, flags | O_CLOEXEC, 0666);
    free(path);
    return fd;
}

bool hf_directory_mark(void)
{
    int fd = marked ? -1 : open_lock_file(O_WRONLY | O_CREAT);
    if (fd >= 0) {
        bool written = hf_write_all(fd, &hf_state.job, sizeof hf_state.job);
        marked = !close(fd) && written;
    }
    return marked;
}

bool hf_directory_shows_mark(void)
{
    uint64_t mark;
    int fd = marked ? -1 : open_lock_file(O_RDONLY);
    if (fd >= 0) {
        marked = hf_read_at(fd, &mark, sizeof mark, 0) && mark == hf_state.job;
        close(fd);
    }
    return marked;
}
