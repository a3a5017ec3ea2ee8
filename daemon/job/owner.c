#include "daemon/job/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/base/background.h"
#include "proto/base/thread.h"

struct errand {
    uv_async_t ended;
    pthread_t thread;
    bool threaded;
    Hf__Owner *owner;
    void (*work)(void *data, int problem);
    void (*done)(void *data);
};

const Hf__Owner *hf_owner_to_become(const struct hf_job *job)
{
    /* A non-root daemon returns the owner of another user's job too, although it cannot switch to that user. The failed
     * switch keeps the job from running as the daemon's user. */
    return hf_daemon.is_standing && (!geteuid() || job->owner->uid != geteuid()) ? job->owner : NULL;
}

/* Sets the calling thread's supplementary groups to the owner's. A failure is ignored when root runs its own job: a
 * user namespace may deny setgroups, and root needs no change of groups. */
static bool set_groups(const Hf__Owner *owner)
{
    return !syscall(SYS_setgroups, owner->n_groups, owner->groups) || (!owner->uid && !geteuid());
}

bool hf_owner_become(const Hf__Owner *owner)
{
    if (!owner)
        return true;
    /* Detach from the controlling terminal, which may be an administrator's. */
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0)
        ioctl(terminal, TIOCNOTTY);
    return set_groups(owner) && !setresgid(owner->gid, owner->gid, owner->gid) &&
           !setresuid(owner->uid, owner->uid, owner->uid);
}

/* Gives the calling thread the owner's effective ids. It uses raw system calls, since libc's wrappers would change
 * every thread's ids. The real uid stays root's, so the owner cannot signal the thread. */
static bool lower_thread(const Hf__Owner *owner)
{
    return set_groups(owner) && !syscall(SYS_setresgid, -1, owner->gid, -1) &&
           !syscall(SYS_setresuid, -1, owner->uid, -1);
}

static void *run(void *data)
{
    struct errand *errand = data;
    errand->work(errand->ended.data, !errand->owner || lower_thread(errand->owner) ? 0 : errno);
    uv_async_send(&errand->ended);
    return NULL;
}

static void free_errand(uv_handle_t *handle)
{
    free(handle);
}

static void on_ended(uv_async_t *handle)
{
    struct errand *errand = (struct errand *)handle;
    if (errand->threaded)
        pthread_join(errand->thread, NULL);
    hf_message_free(errand->owner);
    hf_background_end();
    errand->done(handle->data);
    uv_close((uv_handle_t *)handle, free_errand);
}

void hf_owner_run_as(const Hf__Owner *owner, void (*work)(void *data, int problem), void (*done)(void *data),
                     void *data)
{
    struct errand *errand = hf_allocate(sizeof *errand);
    *errand =
        (struct errand){.ended.data = data, .owner = owner ? hf_message_copy(owner) : NULL, .work = work, .done = done};
    hf_background_begin();
    uv_async_init(hf_daemon.loop, &errand->ended, on_ended);
    int problem = hf_thread_start(&errand->thread, run, errand);
    errand->threaded = !problem;
    if (problem) {
        work(data, problem);
        uv_async_send(&errand->ended);
    }
}
