#include "launcher/mpiexec/checkpoint_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "launcher/mpiexec/directories.h"
#include "proto/base/util.h"

static int lock = -1;

static _Noreturn void refuse(const char *path, const char *cause)
{
    char *text = hf_format("cannot keep checkpoints in %s: %s", path, cause);
    hf_make_printable(text);
    fprintf(stderr, "mpiexec: %s\n", text);
    _Exit(1);
}

char *hf_checkpoint_directory_claim(const char *path)
{
    if (!hf_directory_make(path))
        refuse(path, strerror(errno));
    char *lock_path = hf_format("%s/.lock", path), *absolute = realpath(path, NULL);
    lock = absolute ? open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
    if (lock < 0)
        refuse(path, strerror(errno));
    /* Refuse only if another job holds the lock. Ignore other errors, since some parallel file systems lack flock. */
    if (flock(lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        refuse(path, "another job is using it");
    free(lock_path);
    return absolute;
}

int hf_checkpoint_directory_lock(void)
{
    return lock;
}
