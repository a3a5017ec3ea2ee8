/* What a window takes from its daemon, its target and the kernel, and what it gives back. */
// RUN: -n 2
// RUN: -n 2 --virtual-nodes 2
#include <dirent.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/faults.h"
#include "tests/support/windows.h"

/* How many small windows' memory a rank keeps for later ones. */
enum { SPARES = 4 };

static int windows_mapped_by(pid_t pid)
{
    char line[512];
    int count = 0;
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "holdfast-window") != NULL;
    fclose(maps);
    return count;
}

static int windows_open_in(pid_t pid)
{
    char text[64];
    int count = 0;
    snprintf(text, sizeof text, "/proc/%d/fd", pid);
    DIR *folder = opendir(text);
    CHECK(folder);
    for (struct dirent *entry; (entry = readdir(folder));) {
        memset(text, 0, sizeof text);
        count += readlinkat(dirfd(folder), entry->d_name, text, sizeof text - 1) > 0 && strstr(text, "holdfast-window");
    }
    closedir(folder);
    return count;
}

/* The daemon is the parent. It keeps no descriptor for a window, so its limit on those is no limit on them. */
static void daemon_holds_and_reclaims(void)
{
    struct window windows[KIND_COUNT];
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        windows[kind] = make_window(kind, kind == ALLOCATED ? 9 << 20 : 8);
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK(windows_mapped_by(getppid()) >= KIND_COUNT);
    while (windows_open_in(getppid()))
        usleep(500);
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        free_window(&windows[kind]);
    CHECK(!windows_open_in(getpid()) && windows_mapped_by(getpid()) <= SPARES);
    while (windows_mapped_by(getppid()) > SPARES)
        usleep(500);
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    int before = windows_mapped_by(getpid());
    windows[0] = make_window(ALLOCATED, 9 << 20);
    free_window(&windows[0]);
    CHECK_EQUAL(windows_mapped_by(getpid()), before);
    for (int bytes = 1; bytes < 5 * SPARES; bytes++) {
        windows[0] = make_window(ALLOCATED, bytes);
        free_window(&windows[0]);
    }
    CHECK_EQUAL(windows_mapped_by(getpid()), SPARES);
}

static void operate(const struct window *window)
{
    static long values[10000];
    CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window->win));
    CHECK_OK(MPI_Put(&(long){4}, 1, MPI_LONG, 1, 0, 1, MPI_LONG, window->win));
    CHECK_OK(MPI_Win_flush(1, window->win));
    CHECK_OK(MPI_Accumulate(values, 10000, MPI_LONG, 1, 0, 10000, MPI_LONG, MPI_SUM, window->win));
    CHECK_EQUAL(add_now(window, 1, 0, 1), 4);
    CHECK_OK(MPI_Get(values, 1, MPI_LONG, 1, sizeof(long), 1, MPI_LONG, window->win));
    CHECK_OK(MPI_Win_unlock(1, window->win));
}

/* From here on, any system call but the one to exit is fatal. */
static void forbid_system_calls(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof filter / sizeof *filter, filter}));
}

/* The target is stopped, and the origin's work is done by a child that may not call the kernel. */
static void needs_neither_target_nor_kernel(void)
{
    struct window window = make_window(ALLOCATED, 10000 * sizeof(long));
    int target = getpid(), status;
    CHECK_OK(MPI_Bcast(&target, 1, MPI_INT, 1, window.comm));
    if (window.rank == 1) {
        raise(SIGSTOP);
        CHECK_EQUAL(*(long *)window.memory, 5);
    } else {
        while (state_of(target) != 'T')
            usleep(500);
        operate(&window);
        /* Without the fork handlers, which keep a child from communicating. */
        pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
        if (!child) {
            forbid_system_calls();
            for (int round = 0; round < 100; round++)
                operate(&window);
            syscall(SYS_exit_group, 0);
        }
        CHECK(waitpid(child, &status, 0) == child);
        CHECK_EQUAL(status, 0);
        kill(target, SIGCONT);
    }
    free_window(&window);
}

static long wakings(void)
{
    struct rusage usage;
    CHECK(!getrusage(RUSAGE_SELF, &usage));
    return usage.ru_nvcsw;
}

/* Neither in a rank that waits for a lock nor in one that is outside MPI does any thread keep waking. */
static void idle_threads_sleep(void)
{
    struct window window = make_window(CREATED, 8);
    if (window.rank == 0)
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win));
    CHECK_OK(MPI_Barrier(window.comm));
    long before = wakings();
    if (window.rank == 0)
        usleep(300 * 1000);
    else
        CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.win));
    long count = wakings() - before;
    if (count > 75)
        FAIL("the process went to sleep %ld times", count);
    CHECK_OK(MPI_Win_unlock(0, window.win));
    free_window(&window);
}

int main(int argc, char **argv)
{
    MPI_Comm node;
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK_OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    if (size_of(node) == 2)
        needs_neither_target_nor_kernel();
    CHECK_OK(MPI_Comm_free(&node));
    daemon_holds_and_reclaims();
    idle_threads_sleep();
    int status = finish();
    return status || windows_mapped_by(getpid());
}
