#include "libmpi/comm/meeting.h"

#include <limits.h>

#include "libmpi/client/connected.h"
#include "libmpi/client/daemon.h"
#include "libmpi/message/transfer.h"
#include "libmpi/progress/progress.h"

struct hf_meeting hf_meeting_named(const char *name, enum hf_purpose purpose)
{
    /* The message tag is a hash of `name`. A hash collision matters only if two threads use the two names at once. */
    return (struct hf_meeting){hf_inbox_for(HF_CONTEXT_PARENTLESS), purpose, (int)(hf_hash_text(0, name) % INT_MAX)};
}

static void prepare(struct hf_transfer *transfer, struct hf_meeting meeting, uint32_t sender, uint32_t peer,
                    const void *bytes, size_t size)
{
    static const struct hf_request_class class = {.describe = hf_transfer_describe};
    *transfer = (struct hf_transfer){.data = hf_cursor_of_bytes((void *)bytes, size), .inbox = meeting.inbox};
    hf_request_init(&transfer->request, &class, NULL);
    transfer->request.complete = peer == HF_NOBODY;
    transfer->peer = peer == HF_NOBODY ? NULL : hf_peer_of(peer);
    transfer->entry.source = (int)(meeting.purpose << HF_CONNECTED_SPARE_SHIFT | hf_proc_export(sender));
    transfer->entry.tag = meeting.tag;
}

int hf_meeting_swap(struct hf_meeting meeting, uint32_t to, const void *out, size_t out_size, uint32_t from, void *in,
                    size_t in_size)
{
    struct hf_transfer send, receive;
    prepare(&send, meeting, hf_state.proc, to, out, out_size);
    prepare(&receive, meeting, from, from, in, in_size);
    hf_daemon_check();
    if (receive.peer)
        hf_transfer_receive(&receive);
    if (send.peer)
        hf_transfer_send(&send, 0);
    HF_WAIT_UNTIL(receive.request.complete, &receive.request);
    HF_WAIT_UNTIL(send.request.complete, &send.request);
    /* Ignore an error in the send. If the receiver died after sending all of its own messages, the other processes can
     * still succeed. */
    return receive.request.error ? receive.request.error : meeting.inbox->revoked ? MPIX_ERR_REVOKED : MPI_SUCCESS;
}

/* Combines the ranks' drafts by the dissemination algorithm, in ceil(log2(group size)) steps. */
void hf_meeting_combine(struct hf_meeting meeting, const struct hf_group *group, struct hf_draft *draft)
{
    for (int distance = 1; distance < group->size; distance *= 2) {
        struct hf_draft theirs = {0};
        int error = hf_meeting_swap(
            meeting, hf_group_proc(group, (group->rank + distance) % group->size), draft, sizeof *draft,
            hf_group_proc(group, (group->rank - distance + group->size) % group->size), &theirs, sizeof theirs);
        draft->context = HF_MAX(draft->context, theirs.context);
        draft->error = HF_MAX(draft->error, error ? error : theirs.error);
    }
    if (meeting.inbox->revoked)
        draft->error = MPIX_ERR_REVOKED;
}

/* Broadcasts down a binomial tree, in ceil(log2(group size)) steps. */
void hf_meeting_broadcast(struct hf_meeting meeting, const struct hf_group *group, int root, struct hf_draft *draft,
                          size_t size)
{
    int place = (group->rank - root + group->size) % group->size, bit = 1;
    while (bit < group->size && !(place & bit))
        bit *= 2;
    if (place) {
        uint32_t parent = hf_group_proc(group, (place - bit + root) % group->size);
        int error = hf_meeting_swap(meeting, HF_NOBODY, NULL, 0, parent, draft, size);
        if (error)
            draft->error = error;
    }
    while (bit /= 2)
        if (place + bit < group->size)
            hf_meeting_swap(meeting, hf_group_proc(group, (place + bit + root) % group->size), draft,
                            draft->error ? sizeof *draft : size, HF_NOBODY, NULL, 0);
}
