#include "daemon/ranks/control_block.h"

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

#include "daemon/base/resources.h"
#include "daemon/ranks/doorbells.h"
#include "daemon/ranks/lease_timer.h"
#include "daemon/ranks/limits.h"
#include "daemon/ranks/ranks.h"
#include "daemon/ranks/votes.h"

/* Bounds the walk of the linked list of shared-memory rings that carry messages to one rank. Ranks can corrupt the
 * list, so it may have a cycle. */
enum { RING_WALK_LIMIT = 1 << 16 };

/* A doorbell is an eventfd that wakes a rank. Every rank is sent all of its job's doorbells, so unused ones would slow
 * its start. A job therefore gets only one for each local rank, but at least this many. Ranks that are spawned later
 * may have to share doorbells. */
enum { FEWEST_DOORBELLS = 8 };

struct hf_job_control_block {
    struct hf_control_block *memory;
    int fds[HF_FIRST_DOORBELL_FD + HF_DOORBELLS]; /* entries from `fd_count` on reuse the earlier doorbells */
    uint32_t fd_count;
    uint32_t mailbox_count; /* mailboxes for which memory is allocated */
    uint64_t deadline_ms;   /* when the lease timer fires */
    bool jammed;            /* a faulty rank has made a write to a doorbell block (doorbells.h) */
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
    /* A rank that could shrink the file could crash the daemon with SIGBUS. */
    if (fd >= 0)
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL);
    return fd;
}

static int make_descriptor(uint32_t index)
{
    if (index == HF_CONTROL_BLOCK_FD || index == HF_RINGS_FD)
        return make_memory(index == HF_CONTROL_BLOCK_FD ? "holdfast-control" : "holdfast-rings");
    return index == HF_LEASE_TIMER_FD ? timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK)
                                      : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

/* Sets the timer that stops the ranks when the lease has run out. A deadline of 0 disarms it. */
static void set_lease_timer(struct hf_job_control_block *control_block, uint64_t deadline_ms)
{
    struct itimerspec when = {.it_value = {(time_t)(deadline_ms / 1000), (long)(deadline_ms % 1000) * 1000000}};
    if (deadline_ms != control_block->deadline_ms)
        timerfd_settime(control_block->fds[HF_LEASE_TIMER_FD], TFD_TIMER_ABSTIME, &when, NULL);
    control_block->deadline_ms = deadline_ms;
}

static bool map_memory(struct hf_job_control_block *control_block)
{
    void *memory = mmap(NULL, sizeof *control_block->memory, PROT_READ | PROT_WRITE, MAP_SHARED,
                        control_block->fds[HF_CONTROL_BLOCK_FD], 0);
    return (control_block->memory = memory == MAP_FAILED ? NULL : memory);
}

static bool make_control_block(struct hf_job *job)
{
    struct hf_job_control_block *control_block = job->control_block = hf_allocate(sizeof *control_block);
    bool complete = true;
    uint32_t doorbell_count = HF_MIN(HF_MAX(job->rank_count, FEWEST_DOORBELLS), HF_DOORBELLS);
    control_block->fd_count = HF_FIRST_DOORBELL_FD + doorbell_count;
    for (uint32_t i = 0; i < HF_COUNT_OF(control_block->fds); i++) {
        control_block->fds[i] =
            i < control_block->fd_count ? make_descriptor(i) : control_block->fds[i - doorbell_count];
        complete = complete && hf_descriptor_fits(control_block->fds[i], HF_FOR_JOBS);
    }
    return complete && map_memory(control_block);
}

bool hf_control_block_prepare(struct hf_job *job, bool oversubscribed)
{
    off_t size = (off_t)(offsetof(struct hf_control_block, mailboxes) + job->rank_count * sizeof(struct hf_mailbox));
    bool existed = job->control_block;
    int problem = existed || make_control_block(job) ? 0 : errno;
    while (!problem && fallocate(job->control_block->fds[HF_CONTROL_BLOCK_FD], 0, 0, size))
        problem = errno == EINTR ? 0 : errno;
    if (problem) {
        if (!existed)
            hf_control_block_release(job);
        errno = problem;
        return false;
    }
    job->control_block->memory->mailbox_count = job->control_block->mailbox_count = job->rank_count;
    job->control_block->memory->proc_count = job->record->proc_count;
    job->control_block->memory->oversubscribed = oversubscribed;
    if (!existed)
        job->control_block->memory->began_oversubscribed = oversubscribed;
    hf_control_block_renew_lease(job);
    return true;
}

void hf_control_block_release(struct hf_job *job)
{
    struct hf_job_control_block *control_block = job->control_block;
    if (!control_block)
        return;
    set_lease_timer(control_block, 0);
    if (control_block->memory)
        munmap(control_block->memory, sizeof *control_block->memory);
    for (uint32_t i = 0; i < control_block->fd_count; i++)
        if (control_block->fds[i] >= 0)
            close(control_block->fds[i]);
    free(control_block);
    job->control_block = NULL;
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

void hf_mailbox_clear(struct hf_job *job, uint32_t index)
{
    if (!job->control_block || index >= job->control_block->mailbox_count)
        return;
    struct hf_mailbox *mailbox = &job->control_block->memory->mailboxes[index];
    struct dead_rings rings = {.newest = atomic_exchange(&mailbox->newest_ring, 0)};
    if (rings.newest && (rings.fd = fcntl(job->control_block->fds[HF_RINGS_FD], F_DUPFD_CLOEXEC, 0)) >= 0)
        uv_queue_work(hf_daemon.loop, hf_duplicate(&rings, sizeof rings), free_rings, after_free_rings);
    /* Clear the rest of the mailbox, but leave `newest_ring`, the head of its list of rings. It was reset above, and a
     * sender may already be adding a new ring there. */
    mailbox->notices_written = 0;
    memset((char *)mailbox + offsetof(struct hf_mailbox, sleep), 0,
           sizeof *mailbox - offsetof(struct hf_mailbox, sleep));
}

struct hf_mailbox *hf_mailbox_of(const struct hf_rank *rank)
{
    return &rank->job->control_block->memory->mailboxes[rank->mailbox];
}

const int *hf_control_block_fds(const struct hf_job *job, size_t *count)
{
    *count = job->control_block->fd_count;
    return job->control_block->fds;
}

static void write_notices(struct hf_rank *rank)
{
    struct hf_mailbox *mailbox = hf_mailbox_of(rank);
    uint32_t unread = rank->notices_written - mailbox->notices_read;
    size_t room = unread < HF_NOTICE_RING_BYTES ? HF_NOTICE_RING_BYTES - unread : 0;
    for (size_t size; room && rank->held_back.size; room -= size) {
        uint32_t at = rank->notices_written % HF_NOTICE_RING_BYTES;
        size = HF_MIN(HF_MIN(room, rank->held_back.size), HF_NOTICE_RING_BYTES - at);
        memcpy(mailbox->notices + at, hf_buffer_data(&rank->held_back), size);
        hf_buffer_consume(&rank->held_back, size);
        rank->notices_written += (uint32_t)size;
    }
    mailbox->notices_written = rank->notices_written;
}

void hf_mailbox_flush(struct hf_rank *rank)
{
    if (hf_list_empty(&rank->unwoken))
        hf_list_append(&unwoken, &rank->unwoken);
}

void hf_notify(struct hf_rank *rank, const Hf__Notice *notice)
{
    if (rank->gone || !rank->job->control_block || !hf_limits_admit_notice(rank, notice))
        return;
    hf_message_frame(&rank->held_back, notice);
    if (notice->body_case == HF__NOTICE__BODY_DECIDED)
        hf_votes_note_decided(hf_mailbox_of(rank), notice->decided);
    rank->wake_surely |= notice->body_case == HF__NOTICE__BODY_LOST;
    hf_mailbox_flush(rank);
}

void hf_notify_all(struct hf_job *job, const Hf__Notice *notice, const struct hf_runs *group)
{
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++)
        if (!group || hf_runs_contain(*group, job->ranks[mailbox]->id))
            hf_notify(job->ranks[mailbox], notice);
}

bool hf_mailboxes_deliver(void)
{
    bool has_votes = false;
    /* Write every rank's notices before waking any rank, since a woken rank may preempt the daemon. */
    HF_LIST_EACH (rank, &unwoken, struct hf_rank, unwoken) {
        write_notices(rank);
        if (rank->held_back.size) {
            /* Tell the rank that more notices wait for room. Then try again, since the rank may have made room just
             * before it could see the flag. */
            hf_mailbox_of(rank)->notices_held_back = 1;
            write_notices(rank);
        }
        has_votes |= hf_votes_collect(rank->job, rank->id, hf_mailbox_of(rank));
    }
    HF_LIST_EACH (rank, &unwoken, struct hf_rank, unwoken) {
        struct hf_job_control_block *control_block = rank->job->control_block;
        control_block->jammed =
            control_block->jammed || !hf_doorbell_ring(control_block->memory, rank->mailbox,
                                                       control_block->fds + HF_FIRST_DOORBELL_FD, rank->wake_surely);
        if (control_block->jammed)
            hf_rank_kill(rank, "its job jammed the doorbells of its daemon");
        rank->wake_surely = false;
        hf_list_remove(&rank->unwoken);
    }
    hf_doorbells_rest();
    return has_votes;
}

/* Whether the lease timer has stopped ranks since the last call, which an eventfd counts. RWF_NOWAIT keeps the read
 * from blocking even if a rank, which shares the eventfd, has cleared O_NONBLOCK. */
static bool take_stops(const struct hf_job_control_block *control_block)
{
    eventfd_t count;
    return preadv2(control_block->fds[HF_LEASE_STOPS_FD], &(struct iovec){&count, sizeof count}, 1, -1, RWF_NOWAIT) > 0;
}

void hf_control_block_renew_lease(struct hf_job *job)
{
    struct hf_job_control_block *control_block = job->control_block;
    const struct hf_cluster *cluster = hf_daemon.cluster;
    if (!control_block)
        return;
    control_block->memory->lease_until_ms = cluster->lease_until_ms;
    /* Disarm the timer while this node is paused, since the daemon has then stopped the ranks itself. */
    set_lease_timer(control_block, cluster->standing == HF_PAUSED ? 0 : hf_lease_timer_deadline_ms());
    if (hf_daemon.listen_address && hf_now_ms() < cluster->lease_until_ms && take_stops(control_block))
        hf_control_block_continue_ranks(job);
}

void hf_control_block_continue_ranks(struct hf_job *job)
{
    if (!job->record->stopped)
        hf_ranks_signal(job, SIGCONT);
}

void hf_control_block_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_OPTIONAL (archive, job->control_block) {
        struct hf_job_control_block *control_block = job->control_block;
        uint32_t version = HF_CONTROL_BLOCK_VERSION;
        HF_ARCHIVE(archive, version, control_block->fd_count, control_block->mailbox_count, control_block->deadline_ms,
                   control_block->jammed);
        if (version != HF_CONTROL_BLOCK_VERSION)
            hf_archive_fail(archive, "this program cannot serve the ranks that run here; drain the node first");
        HF_ARCHIVE_SLOTS (archive, fd, control_block->fds, HF_COUNT_OF(control_block->fds))
            hf_archive_fd(archive, "fd", fd);
        if (hf_archive_resumes(archive) && !map_memory(control_block))
            hf_archive_fail(archive, "cannot map a job's control block: %m");
    }
}
