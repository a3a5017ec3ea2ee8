#include "daemon/job/board.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include "daemon/job/doorbells.h"
#include "daemon/job/limits.h"
#include "daemon/job/ranks.h"
#include "daemon/lease_timer.h"
#include "daemon/resources.h"

/* Ranks can write the list of a seat's rings, so it may have no end. */
enum { RING_WALK_LIMIT = 1 << 16 };

struct hf_job_board {
    struct hf_board *memory;
    int fds[HF_BOARD_FD_COUNT];
    uint32_t seat_count;  /* that have memory behind them */
    uint64_t deadline_ms; /* the lease timer's */
    bool jammed;          /* a rank has made a doorbell block */
};

struct dead_rings {
    uv_work_t work;
    int fd;
    uint32_t newest;
};

static struct hf_list unwoken = HF_LIST_INIT(unwoken);

static int make_memory(const char *name)
{
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* A rank that could shrink it could crash the daemon. */
    if (fd >= 0)
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL);
    return fd;
}

static int make_descriptor(int index)
{
    if (index == HF_BOARD_FD || index == HF_RINGS_FD)
        return make_memory(index == HF_BOARD_FD ? "holdfast-board" : "holdfast-rings");
    return index == HF_LEASE_TIMER_FD ? timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK)
                                      : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

/* 0 is never. */
static void set_lease_timer(struct hf_job_board *board, uint64_t deadline_ms)
{
    struct itimerspec when = {.it_value = {(time_t)(deadline_ms / 1000), (long)(deadline_ms % 1000) * 1000000}};
    if (deadline_ms != board->deadline_ms)
        timerfd_settime(board->fds[HF_LEASE_TIMER_FD], TFD_TIMER_ABSTIME, &when, NULL);
    board->deadline_ms = deadline_ms;
}

static bool make_board(struct hf_job *job)
{
    struct hf_job_board *board = job->board = hf_allocate(sizeof *board);
    bool complete = true;
    for (int i = 0; i < HF_BOARD_FD_COUNT; i++) {
        board->fds[i] = make_descriptor(i);
        complete &= hf_descriptor_fits(board->fds[i], HF_FOR_JOBS);
    }
    void *memory =
        complete ? mmap(NULL, sizeof *board->memory, PROT_READ | PROT_WRITE, MAP_SHARED, board->fds[HF_BOARD_FD], 0)
                 : MAP_FAILED;
    board->memory = memory == MAP_FAILED ? NULL : memory;
    return board->memory;
}

bool hf_board_prepare(struct hf_job *job, bool crowded)
{
    off_t size = (off_t)(offsetof(struct hf_board, seats) + job->rank_count * sizeof(struct hf_seat));
    bool existed = job->board;
    int problem = existed || make_board(job) ? 0 : errno;
    while (!problem && fallocate(job->board->fds[HF_BOARD_FD], 0, 0, size))
        problem = errno == EINTR ? 0 : errno;
    if (problem) {
        if (!existed)
            hf_board_release(job);
        errno = problem;
        return false;
    }
    job->board->memory->seat_count = job->board->seat_count = job->rank_count;
    job->board->memory->proc_count = job->proc_count;
    job->board->memory->crowded = crowded;
    if (!existed)
        job->board->memory->began_crowded = crowded;
    hf_board_renew_lease(job);
    return true;
}

void hf_board_release(struct hf_job *job)
{
    struct hf_job_board *board = job->board;
    if (!board)
        return;
    set_lease_timer(board, 0);
    if (board->memory)
        munmap(board->memory, sizeof *board->memory);
    for (int i = 0; i < HF_BOARD_FD_COUNT; i++)
        if (board->fds[i] >= 0)
            close(board->fds[i]);
    free(board);
    job->board = NULL;
}

static void free_rings(uv_work_t *work)
{
    const struct dead_rings *rings = (struct dead_rings *)work;
    struct hf_ring_label label;
    for (uint32_t place = rings->newest, walked = 0; place && walked < RING_WALK_LIMIT;
         place = label.earlier, walked++) {
        off_t offset = (off_t)hf_ring_offset(place);
        if (pread(rings->fd, &label, sizeof label, offset) != sizeof label)
            break;
        fallocate(rings->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
                  (off_t)(HF_RING_HEADER_BYTES + hf_ring_size(place)));
    }
    close(rings->fd);
}

static void after_free_rings(uv_work_t *work, HF_UNUSED int status)
{
    free(work);
}

void hf_board_clear_seat(struct hf_job *job, uint32_t index)
{
    if (!job->board || index >= job->board->seat_count)
        return;
    struct hf_seat *seat = &job->board->memory->seats[index];
    struct dead_rings rings = {.newest = atomic_exchange(&seat->newest_ring, 0)};
    if (rings.newest && (rings.fd = fcntl(job->board->fds[HF_RINGS_FD], F_DUPFD_CLOEXEC, 0)) >= 0)
        uv_queue_work(hf_daemon.loop, hf_duplicate(&rings, sizeof rings), free_rings, after_free_rings);
    /* Not the list of rings again, to which a late sender may be adding. */
    seat->notices_written = 0;
    memset((char *)seat + offsetof(struct hf_seat, sleep), 0, sizeof *seat - offsetof(struct hf_seat, sleep));
}

struct hf_seat *hf_board_seat(const struct hf_rank *rank)
{
    return &rank->job->board->memory->seats[rank->proc->seat];
}

const int *hf_board_fds(const struct hf_job *job, size_t *count)
{
    *count = HF_BOARD_FD_COUNT;
    return job->board->fds;
}

static void write_notices(struct hf_rank *rank)
{
    struct hf_seat *seat = hf_board_seat(rank);
    uint32_t unread = rank->notices_written - seat->notices_read;
    size_t room = unread < HF_NOTICE_RING_BYTES ? HF_NOTICE_RING_BYTES - unread : 0;
    for (size_t size; room && rank->held_back.size; room -= size) {
        uint32_t at = rank->notices_written % HF_NOTICE_RING_BYTES;
        size = HF_MIN(HF_MIN(room, rank->held_back.size), HF_NOTICE_RING_BYTES - at);
        memcpy(seat->notices + at, hf_buffer_data(&rank->held_back), size);
        hf_buffer_consume(&rank->held_back, size);
        rank->notices_written += (uint32_t)size;
    }
    seat->notices_written = rank->notices_written;
}

void hf_board_flush(struct hf_rank *rank)
{
    if (hf_list_empty(&rank->unwoken))
        hf_list_append(&unwoken, &rank->unwoken);
}

void hf_board_post(struct hf_rank *rank, const Hf__Notice *notice)
{
    if (rank->gone || !rank->job->board || !hf_limits_admit_notice(rank, notice))
        return;
    hf_message_frame(&rank->held_back, notice);
    rank->wake_surely |= notice->body_case == HF__NOTICE__BODY_LOST;
    hf_board_flush(rank);
}

void hf_board_post_to_all(struct hf_job *job, const Hf__Notice *notice, const struct hf_runs *group)
{
    for (uint32_t seat = 0; seat < job->rank_count; seat++)
        if (!group || hf_runs_contain(*group, job->ranks[seat]->proc->id))
            hf_board_post(job->ranks[seat], notice);
}

void hf_board_wake_ranks(void)
{
    /* All are written before any is woken, since a woken rank may take the daemon's core. */
    HF_LIST_EACH (rank, &unwoken, struct hf_rank, unwoken) {
        write_notices(rank);
        if (rank->held_back.size) {
            /* The rank may have made room just before it could see the flag. */
            hf_board_seat(rank)->notices_held_back = 1;
            write_notices(rank);
        }
    }
    HF_LIST_EACH (rank, &unwoken, struct hf_rank, unwoken) {
        struct hf_job_board *board = rank->job->board;
        board->jammed = board->jammed || !hf_doorbell_ring(board->memory, rank->proc->seat,
                                                           board->fds + HF_FIRST_DOORBELL_FD, rank->wake_surely);
        if (board->jammed)
            hf_rank_kill(rank, "its job jammed the doorbells of its daemon");
        rank->wake_surely = false;
        hf_list_remove(&rank->unwoken);
    }
    hf_doorbells_rest();
}

/* Ranks share the descriptor, and could make a plain read block. */
static bool take_stops(const struct hf_job_board *board)
{
    eventfd_t count;
    return preadv2(board->fds[HF_LEASE_STOPS_FD], &(struct iovec){&count, sizeof count}, 1, -1, RWF_NOWAIT) > 0;
}

void hf_board_renew_lease(struct hf_job *job)
{
    struct hf_job_board *board = job->board;
    const struct hf_cluster *cluster = hf_daemon.cluster;
    if (!board)
        return;
    board->memory->lease_until_ms = cluster->lease_until_ms;
    /* A paused daemon has stopped its ranks itself. */
    set_lease_timer(board, cluster->standing == HF_PAUSED ? 0 : hf_lease_timer_deadline_ms());
    if (hf_daemon.listen_address && hf_now_ms() < cluster->lease_until_ms && take_stops(board))
        hf_board_continue_ranks(job);
}

void hf_board_continue_ranks(struct hf_job *job)
{
    if (!job->stopped)
        hf_ranks_signal(job, SIGCONT);
}
