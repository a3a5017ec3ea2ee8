/* libholdfast_undo.so logs a process's changes to files, so that the files can go back to a snapshot with the job. It
 * is preloaded into a job's processes, or loaded at their first snapshot. See docs/architecture.md. */
#include "launcher/undo/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/undo/epochs.h"
#include "launcher/undo/exec_calls.h"
#include "launcher/undo/log.h"
#include "launcher/undo/rebind.h"
#include "launcher/undo/undo.h"

static _Atomic enum { UNSTARTED, LOGGING, IDLE } state;
static _Thread_local volatile bool is_changing __attribute__((tls_model("initial-exec")));
static _Thread_local void (*volatile deferred)(void) __attribute__((tls_model("initial-exec")));

void *hf_real_function(struct hf_real *real)
{
    return real->function ? real->function : (real->function = dlsym(RTLD_NEXT, real->name));
}

static void undo_all(const char *restart)
{
    char name[64];
    snprintf(name, sizeof name, "restart-%.20s", restart);
    const char *problem = hf_undo(0, name);
    if (problem) {
        dprintf(STDERR_FILENO, "holdfast: the job %s\n", problem);
        _exit(1);
    }
}

/* Initializes the library, once. A wrapper may call this early, since another library's constructor may run first and
 * change a file. */
__attribute__((constructor)) static void start(void)
{
    if (state)
        return;
    int saved_errno = errno;
    is_changing = true;
    state = hf_epochs_start() ? LOGGING : IDLE;
    /* Look up all the wrapped libc functions now. On first use, dlsym could deadlock on a lock that is held by a thread
     * stopped for a snapshot. */
    HF_EACH_WRAPPER (real)
        hf_real_function(real);
    hf_exec_calls_start();
    const char *restart = getenv(HF_UNDO_ALL_VARIABLE);
    if (state == LOGGING && restart)
        undo_all(restart);
    unsetenv(HF_UNDO_ALL_VARIABLE);
    for (int fd = STDOUT_FILENO; state == LOGGING && fd <= STDERR_FILENO; fd++)
        hf_log_stream(fd);
    is_changing = false;
    errno = saved_errno;
}

bool hf_is_logging(void)
{
    return state == LOGGING;
}

bool hf_change_begin(void)
{
    if (!state && environ)
        start();
    if (state != LOGGING || is_changing)
        return false;
    return is_changing = true;
}

void hf_change_end(bool has_begun)
{
    if (!has_begun)
        return;
    is_changing = false;
    void (*then)(void) = deferred;
    if (then) {
        int saved_errno = errno;
        deferred = NULL;
        then();
        errno = saved_errno;
    }
}

static bool defer(void (*then)(void))
{
    if (is_changing)
        deferred = then;
    return is_changing;
}

static const char *describe_failure(void)
{
    static char problem[PATH_MAX + 128];
    snprintf(problem, sizeof problem, "cannot log its changes to files in %s: %s", hf_root_path(HF_SHARED_ROOT),
             strerrordesc_np(errno));
    return problem;
}

static const char *start_logging(const char *directory)
{
    hf_epochs_set_directory(directory);
    int folder = hf_root_open(HF_SHARED_ROOT, true);
    if (folder < 0)
        return describe_failure();
    close(folder);
    state = LOGGING;
    hf_exec_calls_start();
    return NULL;
}

static const char *begin_epoch(uint64_t epoch, const char *directory)
{
    bool has_begun = hf_change_begin();
    hf_epoch_begin(epoch, directory);
    int folder = hf_epoch_open(HF_SHARED_ROOT, epoch, true);
    const char *problem = folder < 0 ? describe_failure() : NULL;
    if (folder >= 0) {
        close(folder);
        hf_log_open_files();
    }
    hf_change_end(has_begun);
    return problem;
}

/* Undoes all changes to files since `epoch` began. This process stops logging first, since other ranks may still be
 * emptying that epoch's folder. It has no more need to log, because its saved image is about to replace it. */
static const char *undo(uint64_t epoch)
{
    state = IDLE;
    return hf_undo(epoch, NULL);
}

static void forget_before(uint64_t first)
{
    bool has_begun = hf_change_begin();
    for (enum hf_root root = 0; root < HF_ROOTS; root++)
        for (uint64_t epoch = first; hf_epoch_before(root, &epoch);)
            hf_epoch_remove(root, epoch);
    hf_change_end(has_begun);
}

HF_EXPORT const struct hf_undo_calls holdfast_undo = {
    hf_rebind,     start_logging, hf_is_logging,  begin_epoch,  defer, hf_note_restored_thread,
    hf_undo_check, undo,          hf_epoch_spoil, forget_before};
