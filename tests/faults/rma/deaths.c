/* What a window does when a member dies. The last rank is the victim, and one death serves a window of each kind for
 * each case. With the argument "node" its daemon dies too. */
// RUN: -n 4 --on-failure continue => 3
// RUN: -n 4 --virtual-nodes 2 --on-failure continue => 3
// RUN: -n 4 --virtual-nodes 4 --on-failure continue -- node => 3
#include <sys/mman.h>

#include "tests/support/faults.h"
#include "tests/support/windows.h"

enum { VICTIM = 3, BULK = 100000 };

enum use { EXCLUSIVE_HELD, SHARED_HELD, AS_TARGET, FENCED, GENERAL, ABANDONED, REVOKED, FREED, USE_COUNT };

static struct window windows[SHARED][USE_COUNT];
static long bulk[BULK];
static int rank;

static void before_the_death(struct window *uses)
{
    for (int target = 0; rank == VICTIM && target < VICTIM; target++) {
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, uses[EXCLUSIVE_HELD].win));
        add_now(&uses[EXCLUSIVE_HELD], target, 0, 1);
    }
    if (rank == VICTIM)
        CHECK_OK(MPI_Win_lock_all(0, uses[SHARED_HELD].win));
    CHECK_OK(MPI_Win_lock_all(0, uses[AS_TARGET].win));
    CHECK_OK(MPI_Win_fence(0, uses[FENCED].win));
}

static void die(int number)
{
    die_if(number);
}

/* The source ends in a page that cannot be read, so on one node the death comes with the target's accumulates shut
 * out. dead_target() accumulates there afterwards. */
static void die_accumulating(const struct window *window)
{
    size_t page = (size_t)getpagesize();
    char *source = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(source != MAP_FAILED && !mprotect(source + page, page, PROT_NONE));
    signal(SIGSEGV, die);
    MPI_Accumulate(source + page - 64, 16, MPI_LONG, 2, window->starts[2], 16, MPI_LONG, MPI_SUM, window->win);
    FAIL("the accumulate returned");
}

/* Of the three who want each lock, some already waiting at the death, exactly one is told. */
static void exclusive_holder(const struct window *window)
{
    for (int target = 0; target < VICTIM; target++) {
        int error = MPI_Win_lock(rank ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, target, 0, window->win);
        if (error) {
            MPI_Group failed;
            CHECK_EQUAL(error, MPIX_ERR_PROC_FAILED);
            CHECK_OK(MPIX_Win_get_failed(window->win, &failed));
            CHECK_EQUAL(take_ranks(failed, 1), RANK(VICTIM));
            CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window->win));
            add_now(window, target, 1, 1);
        }
        CHECK_EQUAL(add_now(window, target, 0, 0), 1);
        CHECK_OK(MPI_Win_unlock(target, window->win));
    }
    meet(MPI_COMM_WORLD);
    CHECK_EQUAL(((long *)window->memory)[1], 1);
}

static void shared_holder(const struct window *window)
{
    for (int target = 0; target < VICTIM; target++) {
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window->win));
        CHECK_OK(MPI_Win_unlock(target, window->win));
    }
    CHECK_EQUAL(MPI_Win_lock(MPI_LOCK_SHARED, VICTIM, 0, window->win), MPIX_ERR_PROC_FAILED);
    CHECK_EQUAL(MPI_Win_lock_all(0, window->win), MPIX_ERR_PROC_FAILED);
}

static void dead_target(const struct window *window)
{
    MPI_Request request;
    MPI_Aint start = window->starts[VICTIM];
    CHECK_OK(MPI_Put(bulk, BULK, MPI_LONG, VICTIM, start, BULK, MPI_LONG, window->win));
    CHECK_EQUAL(MPI_Win_flush(VICTIM, window->win), MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPI_Rget(bulk, 1, MPI_LONG, VICTIM, start, 1, MPI_LONG, window->win, &request));
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_EQUAL(add_now(window, (rank + 1) % VICTIM, 0, 5), 0);
    CHECK_EQUAL(MPI_Win_flush_all(window->win), MPIX_ERR_PROC_FAILED);
    CHECK_EQUAL(MPI_Win_unlock_all(window->win), MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win));
    CHECK_OK(MPI_Win_unlock(0, window->win));
}

/* An epoch with the victim ends in an error, and still serves the living. One without it is not disturbed. */
static void general(const struct window *window)
{
    MPI_Group all, living;
    long value = rank + 1;
    int next = (rank + 1) % VICTIM;
    CHECK_OK(MPI_Win_get_group(window->win, &all));
    CHECK_OK(MPI_Group_excl(all, 1, &(int){VICTIM}, &living));
    for (int with_victim = 1; with_victim >= 0; with_victim--) {
        int expected = with_victim ? MPIX_ERR_PROC_FAILED : MPI_SUCCESS;
        CHECK_OK(MPI_Win_post(with_victim ? all : living, 0, window->win));
        CHECK_OK(MPI_Win_start(with_victim ? all : living, 0, window->win));
        CHECK_OK(MPI_Put(&value, 1, MPI_LONG, next, at(window, next, with_victim), 1, MPI_LONG, window->win));
        CHECK_EQUAL(MPI_Win_complete(window->win), expected);
        CHECK_EQUAL(MPI_Win_wait(window->win), expected);
        CHECK_EQUAL(((long *)window->memory)[with_victim], (rank + VICTIM - 1) % VICTIM + 1);
    }
    CHECK_OK(MPI_Group_free(&all));
    CHECK_OK(MPI_Group_free(&living));
}

/* Rank 0 frees the window with a lock held and without a revoke, while the others wait for it in one way or another. */
static void abandoned(struct window *window)
{
    MPI_Group first = group_of_one(window, 0);
    if (rank == 0)
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window->win));
    meet(MPI_COMM_WORLD);
    if (rank == 1) {
        CHECK_OK(MPI_Win_post(first, 0, window->win));
        CHECK_EQUAL(MPI_Win_wait(window->win), MPIX_ERR_PROC_FAILED);
        CHECK_EQUAL(MPI_Win_start(first, 0, window->win), MPIX_ERR_PROC_FAILED);
    } else if (rank == 2) {
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window->win));
        CHECK_OK(MPI_Win_unlock(2, window->win));
    }
    CHECK_OK(MPI_Group_free(&first));
    free_window(window);
}

static void revoked(struct window *window)
{
    MPI_Group first = group_of_one(window, 0);
    if (rank == 0)
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win));
    if (rank == 1)
        CHECK_OK(MPI_Win_post(first, 0, window->win));
    meet(MPI_COMM_WORLD);
    if (rank == 0) {
        CHECK_OK(MPIX_Win_revoke(window->win));
        CHECK_EQUAL(MPI_Win_flush(0, window->win), MPIX_ERR_REVOKED);
    } else {
        CHECK_EQUAL(rank == 1 ? MPI_Win_wait(window->win) : MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win),
                    MPIX_ERR_REVOKED);
    }
    CHECK_EQUAL(MPI_Win_fence(0, window->win), MPIX_ERR_REVOKED);
    CHECK_EQUAL(MPI_Win_start(first, 0, window->win), MPIX_ERR_REVOKED);
    CHECK_OK(MPI_Group_free(&first));
    /* Freeing is local now, and the communicator that the window was made from is not revoked. */
    if (rank == 0)
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 1, 0, window->comm, MPI_STATUS_IGNORE));
    MPI_Comm comm = window->comm;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &window->comm));
    free_window(window);
    if (rank == 1)
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, comm));
    CHECK_OK(MPI_Comm_free(&comm));
}

/* A target that is already in MPI_Win_free goes on serving the living. */
static void freed(struct window *window)
{
    for (int round = 0; rank == 2 && round < 50; round++) {
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win));
        CHECK_EQUAL(add_now(window, 0, 0, 1), round);
        CHECK_OK(MPI_Win_unlock(0, window->win));
    }
    free_window(window);
}

static void after_the_death(struct window *uses)
{
    exclusive_holder(&uses[EXCLUSIVE_HELD]);
    shared_holder(&uses[SHARED_HELD]);
    dead_target(&uses[AS_TARGET]);
    CHECK_OK(MPI_Put(bulk, 1, MPI_LONG, VICTIM, uses[FENCED].starts[VICTIM], 1, MPI_LONG, uses[FENCED].win));
    CHECK_EQUAL(MPI_Win_fence(0, uses[FENCED].win), MPIX_ERR_PROC_FAILED);
    CHECK_EQUAL(MPI_Win_fence(0, uses[FENCED].win), MPIX_ERR_PROC_FAILED);
    general(&uses[GENERAL]);
    abandoned(&uses[ABANDONED]);
    revoked(&uses[REVOKED]);
    freed(&uses[FREED]);
    for (enum use use = 0; use < ABANDONED; use++)
        free_window(&uses[use]);
}

int main(int argc, char **argv)
{
    MPI_Win win;
    CHECK_OK(MPI_Init(&argc, &argv));
    return_errors();
    rank = rank_in(MPI_COMM_WORLD);
    for (enum kind kind = 0; kind < SHARED; kind++) {
        for (enum use use = 0; use < USE_COUNT; use++)
            windows[kind][use] = make_window(kind, use == AS_TARGET ? sizeof bulk : 2 * sizeof(long));
        before_the_death(windows[kind]);
    }
    meet(MPI_COMM_WORLD);
    if (rank == VICTIM && argc > 1)
        kill(getppid(), SIGKILL);
    if (rank == VICTIM)
        die_accumulating(&windows[ALLOCATED][AS_TARGET]);
    for (enum kind kind = 0; kind < SHARED; kind++)
        after_the_death(windows[kind]);
    CHECK_EQUAL(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPIX_ERR_PROC_FAILED);
    return finish();
}
