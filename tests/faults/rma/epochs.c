/* Works on a window until a death at a random moment ends it. test_random_deaths.py runs it as
 *     epochs KIND MODE VICTIM DELAY_US rank|node REVOKE
 * Even ranks are origins and odd ranks targets. Every survivor must return, and what they did must add up. */
#include "tests/support/faults.h"
#include "tests/support/windows.h"

enum mode { FENCE, GENERAL, EXCLUSIVE_LOCKS, SHARED_LOCKS, LOCK_ALL };

/* Long enough to travel as bulk, and for a death to fall inside an accumulate. */
enum { COUNT = 9000, COUNTER = 2 * COUNT };

static struct window window;
static enum mode mode;
static MPI_Group partners;
static long ones[COUNT], got[COUNT];
static int first; /* the world rank of the window's rank 0 */
static pid_t daemon_pid;

static int faulty(int error)
{
    if (error && error != MPIX_ERR_PROC_FAILED && error != MPIX_ERR_REVOKED)
        FAIL("a synchronisation gave error %d", error);
    return error != MPI_SUCCESS;
}

static void operate(int target)
{
    static long fetched[MOST_MEMBERS];
    MPI_Win win = window.win;
    MPI_Aint start = window.starts[target];
    CHECK_OK(MPI_Accumulate(ones, COUNT, MPI_LONG, target, start, COUNT, MPI_LONG, MPI_SUM, win));
    CHECK_OK(MPI_Fetch_and_op(ones, &fetched[target], MPI_LONG, target, start, MPI_SUM, win));
    if (mode == EXCLUSIVE_LOCKS)
        CHECK_OK(MPI_Put(ones, COUNT, MPI_LONG, target, at(&window, target, COUNT), COUNT, MPI_LONG, win));
    else if (target == 1)
        CHECK_OK(MPI_Get(got, COUNT, MPI_LONG, target, at(&window, target, COUNT), COUNT, MPI_LONG, win));
}

static void operate_on_all(void)
{
    for (int target = 1; window.rank % 2 == 0 && target < window.size; target += 2)
        operate(target);
}

/* Each returns whether it met a fault. */
static int origin_round(void)
{
    MPI_Win win = window.win;
    int lock_type = mode == EXCLUSIVE_LOCKS ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, failed = 0;
    if (mode == GENERAL || mode == LOCK_ALL) {
        if (faulty(mode == GENERAL ? MPI_Win_start(partners, 0, win) : MPI_Win_lock_all(0, win)))
            return 1;
        operate_on_all();
        return faulty(mode == GENERAL ? MPI_Win_complete(win) : MPI_Win_unlock_all(win));
    }
    for (int target = 1; !failed && target < window.size; target += 2) {
        if (faulty(MPI_Win_lock(lock_type, target, 0, win)))
            return 1;
        operate(target);
        failed = faulty(MPI_Win_unlock(target, win));
    }
    return failed;
}

static int round_fails(void)
{
    if (mode == FENCE) {
        int failed = faulty(MPI_Win_fence(0, window.win));
        operate_on_all();
        return failed;
    }
    if (window.rank % 2 == 0)
        return origin_round();
    if (mode == GENERAL)
        return faulty(MPI_Win_post(partners, 0, window.win)) || faulty(MPI_Win_wait(window.win));
    usleep(300);
    return 0;
}

static unsigned long long window_failures(void)
{
    MPI_Group failed;
    CHECK_OK(MPIX_Win_get_failed(window.win, &failed));
    return take_ranks(failed, 0);
}

/* Whatever the dead held, the survivors can lock and accumulate at each other. */
static void check_still_usable(void)
{
    MPI_Comm survivors;
    CHECK_OK(MPIX_Comm_shrink(window.comm, &survivors));
    unsigned long long dead = window_failures();
    for (int target = 0; target < window.size; target++) {
        if (dead & RANK(first + target))
            continue;
        if (faulty(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window.win)))
            CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window.win));
        add_now(&window, target, COUNTER, 1);
        CHECK_OK(MPI_Win_unlock(target, window.win));
    }
    CHECK_OK(MPI_Barrier(survivors));
    CHECK_EQUAL(((long *)window.memory)[COUNTER], size_of(survivors));
    CHECK_OK(MPI_Comm_free(&survivors));
}

static void kill_daemon(union sigval unused)
{
    (void)unused;
    kill(daemon_pid, SIGKILL);
}

static void kill_node_after_us(long delay_us)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = kill_daemon};
    daemon_pid = getppid();
    CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer));
    CHECK(!timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = delay_us * 1000 + 1}, NULL));
}

static void choose_partners(void)
{
    MPI_Group all;
    CHECK_OK(MPI_Win_get_group(window.win, &all));
    CHECK_OK(MPI_Group_range_incl(all, 1, (int[][3]){{1 - window.rank % 2, window.size - 1, 2}}, &partners));
    CHECK_OK(MPI_Group_free(&all));
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK_EQUAL(argc, 7);
    return_errors();
    int victim = atoi(argv[3]), whole_node = !strcmp(argv[5], "node"), revokes = atoi(argv[6]);
    mode = (enum mode)atoi(argv[2]);
    for (int i = 0; i < COUNT; i++)
        ones[i] = 1;
    window = make_window((enum kind)atoi(argv[1]), (COUNTER + 1) * sizeof(long));
    first = rank_in(MPI_COMM_WORLD) - window.rank;
    choose_partners();
    meet(MPI_COMM_WORLD);
    if (rank_in(MPI_COMM_WORLD) == victim)
        (whole_node ? kill_node_after_us : die_after_us)(atol(argv[4]));
    /* A shared window on another node has no dead member. Its ranks all do the same number of rounds. */
    int involved = victim >= first && victim < first + window.size;
    for (int round = 0; involved ? !window_failures() : round < 3; round++)
        if (round_fails())
            break;
    await_failures(MPI_COMM_WORLD, RANK(victim));
    if (revokes && involved)
        CHECK_OK(MPIX_Win_revoke(window.win));
    else if (mode >= EXCLUSIVE_LOCKS)
        check_still_usable();
    else if (mode == FENCE && !involved)
        CHECK_OK(MPI_Win_fence(0, window.win));
    CHECK_OK(MPI_Group_free(&partners));
    free_window(&window);
    return finish();
}
