#include "proto/base/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

#include "proto/base/util.h"

/* However high the soft limit is, descriptors are moved no further than to the first free number from this one on.
 * Higher numbers would slow down fork, which copies the descriptor table up to the highest one in use. */
enum { HIGHEST_FLOOR = 16384 };

/* The library's descriptors name this as the signal for O_ASYNC, which none of them uses. */
enum { OWN_MARK = SIGSTKFLT };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned lifts;
static struct rlimit programs; /* the program's own RLIMIT_NOFILE, saved while the library has raised it */

void hf_fd_limit_lift(void)
{
    int cause = errno;
    pthread_mutex_lock(&mutex);
    if (!lifts++ && !getrlimit(RLIMIT_NOFILE, &programs) && programs.rlim_cur < programs.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){programs.rlim_max, programs.rlim_max});
    pthread_mutex_unlock(&mutex);
    errno = cause;
}

void hf_fd_limit_restore(void)
{
    int cause = errno;
    struct rlimit found;
    pthread_mutex_lock(&mutex);
    /* Restore the saved limit. But if another thread of the program has set a new limit meanwhile, keep the new one. */
    if (!--lifts && programs.rlim_cur < programs.rlim_max && !prlimit(0, RLIMIT_NOFILE, &programs, &found) &&
        found.rlim_cur != programs.rlim_max)
        setrlimit(RLIMIT_NOFILE, &found);
    pthread_mutex_unlock(&mutex);
    errno = cause;
}

int hf_fd_own_lifted(int fd)
{
    int cause = errno;
    pthread_mutex_lock(&mutex);
    rlim_t soft = programs.rlim_cur, hard = programs.rlim_max;
    pthread_mutex_unlock(&mutex);
    /* `floors` holds the minimum descriptor numbers to try, best first: above both the soft limit and FD_SETSIZE, then
     * above only one of them. */
    const rlim_t floors[] = {soft < hard ? HF_MAX(HF_MIN(soft, HIGHEST_FLOOR), FD_SETSIZE) : hard, FD_SETSIZE, soft};
    for (size_t i = 0; i < HF_COUNT_OF(floors) && fd >= 0; i++) {
        if ((rlim_t)fd >= floors[i])
            break;
        int moved = floors[i] < hard ? fcntl(fd, F_DUPFD_CLOEXEC, (int)floors[i]) : -1;
        if (moved >= 0) {
            close(fd);
            fd = moved;
            break;
        }
    }
    if (fd >= 0)
        fcntl(fd, F_SETSIG, OWN_MARK);
    hf_fd_limit_restore();
    errno = cause;
    return fd;
}

bool hf_fd_is_own(int fd)
{
    return fcntl(fd, F_GETSIG) == OWN_MARK;
}

int hf_fd_set_aside(int fd)
{
    return HF_OWN_FD(fd);
}

void hf_fd_limit_add(unsigned count)
{
    hf_fd_limit_lift();
    pthread_mutex_lock(&mutex);
    programs.rlim_cur = HF_MIN(programs.rlim_cur + count, programs.rlim_max);
    pthread_mutex_unlock(&mutex);
    hf_fd_limit_restore();
}
