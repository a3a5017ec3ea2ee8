#include "libmpi/message/pull.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libmpi/client/proc_map.h"
#include "libmpi/message/gpu_pull.h"
#include "libmpi/message/protocol.h"
#include "libmpi/message/trials.h"
#include "libmpi/progress/progress.h"
#include "proto/base/crash_point.h"

enum {
    /* The most bytes to read in one process_vm_readv call, which cannot copy 2 GiB or more. */
    STEP_BYTES = 1024 * HF_MIB,
    /* A pull holds the library's lock to its end, where the ring lets other threads in after each piece. */
    LONGEST_PULL_AMONG_THREADS = 512 * HF_KIB,
    /* How long a sender that has returned to its program may take to begin its wait. */
    PATIENCE_NS = 3000,
    FEW_RANKS = 16,
};

/* Marks an unexpected message whose `data` is a struct hf_gpu_offer, and not a struct hf_readable. */
enum { OFFERED_ON_GPU = 1 };

_Static_assert(sizeof(struct hf_readable) <= HF_ARRIVAL_LEAST_DATA, "an arrival has room for an offer");

static pid_t own_pid;
/* Set once the kernel has refused process_vm_readv, as under Yama or in some containers. */
static bool refused;

static uint64_t token_for(uint32_t proc, uint32_t cookie)
{
    return ((uint64_t)proc << 32 | cookie) ^ (hf_state.job | (uint64_t)1 << 63);
}

static void post_offer(const struct hf_transfer *transfer, const void *offer, size_t size)
{
    hf_peer_post(transfer->peer, &(struct hf_frame){HF_FRAME_PULL_OFFER, .cookie = transfer->cookie, .size = size},
                 offer);
}

bool hf_pull_offer(struct hf_transfer *transfer)
{
    if (transfer->peer->remote || transfer->peer->proc == hf_state.proc || !hf_settings.single_copy)
        return false;
    struct hf_gpu_offer on_gpu;
    if (!transfer->data.type) {
        transfer->pull_token = token_for(hf_state.proc, transfer->cookie);
        struct hf_readable offer = {transfer->data.base + transfer->data.position, &transfer->pull_token, own_pid};
        post_offer(transfer, &offer, sizeof offer);
    } else if (hf_cursor_is_on_gpu(&transfer->data) && hf_gpu_pull_describe(transfer, &on_gpu)) {
        post_offer(transfer, &on_gpu, sizeof on_gpu);
    }
    return !transfer->data.type && !refused;
}

static void begin_offer(struct hf_peer *peer)
{
    _Static_assert(sizeof(struct hf_gpu_offer) <= sizeof peer->offer, "a peer has room for either kind of offer");
    peer->offered_cookie = peer->remote ? 0 : peer->intake.frame.cookie;
    peer->offer_size = (uint32_t)HF_MIN(peer->intake.frame.size, sizeof peer->offer);
    peer->spare_cursor = hf_cursor_of_bytes(peer->offer, peer->offer_size);
    peer->intake.into = &peer->spare_cursor;
}

struct hf_arrival *hf_pull_note(struct hf_arrival *arrival)
{
    struct hf_peer *peer = arrival->peer;
    size_t size = peer->offered_cookie && peer->offered_cookie == arrival->frame.cookie ? peer->offer_size : 0;
    if (size > HF_ARRIVAL_LEAST_DATA)
        arrival = hf_reallocate(arrival, sizeof *arrival + size, 1);
    memset(arrival->data, 0, sizeof(struct hf_readable));
    memcpy(arrival->data, peer->offer, size);
    arrival->frame.flags |= size == sizeof(struct hf_gpu_offer) ? OFFERED_ON_GPU : 0;
    peer->offered_cookie = 0;
    return arrival;
}

bool hf_pull_read(const struct hf_readable *from, size_t offset, char *to, size_t size, uint64_t expected_token)
{
    if (!from->pid || refused)
        return false;
    HF_CRASH_POINT("pull.begun");
    uint64_t token = 0;
    for (size_t done = 0, step; done < size; done += step) {
        step = HF_MIN(size - done, STEP_BYTES);
        struct iovec here[] = {{to + done, step}, {&token, sizeof token}};
        struct iovec there[] = {{from->data + offset + done, step}, {from->token, sizeof token}};
        ssize_t got = process_vm_readv(from->pid, here, HF_COUNT_OF(here), there, HF_COUNT_OF(there), 0);
        refused = got < 0 && (errno == EPERM || errno == ENOSYS);
        if (got != (ssize_t)(step + sizeof token))
            return false;
    }
    HF_CRASH_POINT("pull.copied");
    return token == expected_token;
}

/* Whether the sender computes, and so would not fill the ring. It may be asking the same about this process. */
static bool is_away(const struct hf_peer *sender)
{
    const _Atomic uint32_t *is_waiting = &hf_state.control_block->mailboxes[hf_mailbox_of(sender->proc)].is_waiting;
    if (*is_waiting)
        return false;
    bool was_waiting = hf_state.mailbox->is_waiting, has_come = false;
    hf_say_waiting(true);
    for (uint64_t until_ns = hf_now_ns() + PATIENCE_NS; !has_come && hf_now_ns() < until_ns;)
        has_come = *is_waiting;
    hf_say_waiting(was_waiting);
    return !has_come;
}

bool hf_pull_is_always_faster(void)
{
    return hf_is_oversubscribed() && hf_state.control_block->mailbox_count > FEW_RANKS;
}

static bool is_pulling_faster(const struct hf_transfer *transfer)
{
    uint64_t bytes = (uint64_t)transfer->request.bytes;
    if (hf_has_other_threads() && transfer->request.bytes > LONGEST_PULL_AMONG_THREADS)
        return false;
    if (is_away(transfer->peer))
        return true;
    /* Timings mean nothing on a shared core. */
    if (hf_is_oversubscribed())
        return hf_pull_is_always_faster();
    return hf_trials_choose(hf_trials_for(transfer->peer->proc, bytes), bytes, hf_now_ns) == HF_BY_PULL;
}

bool hf_pull(struct hf_transfer *transfer, const struct hf_arrival *arrival)
{
    struct hf_readable offer;
    memcpy(&offer, arrival->data, sizeof offer);
    if (arrival->frame.flags & OFFERED_ON_GPU)
        return hf_gpu_pull(transfer, (const void *)arrival->data);
    return offer.pid && !transfer->data.type && !arrival->peer->state && is_pulling_faster(transfer) &&
           hf_pull_read(&offer, 0, hf_offset(transfer->data.base, (MPI_Count)transfer->data.position),
                        (size_t)transfer->request.bytes, token_for(arrival->peer->proc, arrival->frame.cookie));
}

struct hf_readable hf_pull_allow(void *data, void *token)
{
    return (struct hf_readable){data, token, hf_settings.single_copy ? own_pid : 0};
}

void hf_pull_start(void)
{
    own_pid = getpid();
    hf_frame_handlers[HF_FRAME_PULL_OFFER].begin = begin_offer;
}
