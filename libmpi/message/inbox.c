#include "libmpi/message/inbox.h"

#include <stdlib.h>

/* The structs that held short unexpected messages are kept for reuse, up to about 2.5 MB of them. */
enum { SPARE_LIMIT = 16384 };

enum { IDS_PER_WORD = 8 * sizeof(uintptr_t) };

struct hf_inbox *hf_latest_inbox;
uint64_t hf_eager_window;

static struct hf_map inboxes;
/* The ids of the contexts that were closed after a revoke or a failed collective, kept so that late messages for them
 * can be dropped. The set only grows, so to save memory each value in the map is a bitmap of IDS_PER_WORD ids. */
static struct hf_map ended;
static struct hf_arrival *spares;
static size_t spare_count;

static struct hf_inbox *create(uint64_t context)
{
    struct hf_inbox *inbox = hf_allocate(sizeof *inbox);
    inbox->context = context;
    inbox->given_up_from = UINT64_MAX;
    hf_match_init(&inbox->receives);
    hf_match_init(&inbox->messages);
    hf_map_put(&inboxes, context, inbox);
    return inbox;
}

static uintptr_t ended_word(uint64_t context)
{
    return (uintptr_t)hf_map_get(&ended, context / IDS_PER_WORD);
}

static uintptr_t ended_bit(uint64_t context)
{
    return (uintptr_t)1 << context % IDS_PER_WORD;
}

struct hf_inbox *hf_inbox_look_up(uint64_t context)
{
    struct hf_inbox *inbox = hf_map_get(&inboxes, context);
    if (!inbox && (ended_word(context) & ended_bit(context)))
        return NULL;
    return hf_latest_inbox = inbox ? inbox : create(context);
}

struct hf_inbox *hf_inbox_open(uint64_t context, void *owner)
{
    struct hf_inbox *inbox = hf_inbox_look_up(context);
    if (!inbox) {
        inbox = create(context);
        inbox->revoked = true;
    }
    inbox->owner = owner;
    return inbox;
}

static void drop_messages(struct hf_inbox *inbox, void (*drop)(struct hf_arrival *))
{
    HF_LIST_EACH (arrival, &inbox->messages.order, struct hf_arrival, entry.order) {
        hf_match_remove(&inbox->messages, &arrival->entry);
        drop(arrival);
    }
}

void hf_inbox_close(struct hf_inbox *inbox)
{
    bool faulted = inbox->revoked || inbox->given_up_from != UINT64_MAX;
    if (faulted)
        hf_map_put(&ended, inbox->context / IDS_PER_WORD,
                   (void *)(ended_word(inbox->context) | ended_bit(inbox->context)));
    /* Drop the unexpected messages. Normally a sender that waits for a match is answered, so that its send succeeds.
     * After a revoke or a failed collective it is not, since its send must fail once it hears of the fault. */
    drop_messages(inbox, faulted ? hf_arrival_free : hf_arrival_turn_down);
    hf_map_remove(&inboxes, inbox->context);
    hf_map_clear(&inbox->receives.first_by_key);
    hf_map_clear(&inbox->messages.first_by_key);
    if (hf_latest_inbox == inbox)
        hf_latest_inbox = NULL;
    free(inbox->spared_runs);
    free(inbox);
}

struct hf_inbox *hf_inbox_mark_revoked(uint64_t context)
{
    struct hf_inbox *inbox = hf_inbox_for(context);
    if (!inbox)
        return NULL;
    inbox->revoked = true;
    if (!inbox->owner) {
        hf_inbox_close(inbox);
        return NULL;
    }
    drop_messages(inbox, hf_arrival_free);
    return inbox;
}

void hf_inboxes_visit(void (*visit)(struct hf_inbox *inbox, void *argument), void *argument)
{
    /* Iterate over a copy of the context ids, since `visit` may complete a request and so free an inbox. */
    uint64_t *contexts = NULL;
    size_t count = 0;
    HF_MAP_EACH (inbox, &inboxes, struct hf_inbox)
        if (!hf_list_empty(&inbox->receives.order) || !hf_list_empty(&inbox->messages.order))
            *HF_APPEND(contexts, count) = inbox->context;
    for (size_t i = 0; i < count; i++) {
        struct hf_inbox *inbox = hf_map_get(&inboxes, contexts[i]);
        if (inbox)
            visit(inbox, argument);
    }
    free(contexts);
}

struct hf_arrival *hf_arrival_new(struct hf_peer *peer, const struct hf_frame *frame)
{
    size_t size = hf_frame_payload(frame);
    struct hf_arrival *arrival = spares;
    if (arrival && size <= HF_ARRIVAL_LEAST_DATA) {
        spares = arrival->next_spare;
        spare_count--;
    } else {
        arrival = hf_reallocate(NULL, sizeof *arrival + HF_MAX(size, HF_ARRIVAL_LEAST_DATA), 1);
    }
    arrival->peer = peer;
    arrival->frame = *frame;
    arrival->entry.source = frame->source;
    arrival->entry.tag = frame->tag;
    return arrival;
}

void hf_arrival_free(struct hf_arrival *arrival)
{
    if (arrival->frame.kind == HF_FRAME_EAGER) {
        hf_credit_return(arrival->peer, arrival->frame.size);
    } else {
        hf_statistics.received.rendezvous_messages++;
        hf_statistics.received.rendezvous_bytes += arrival->frame.size;
    }
    if (hf_frame_payload(&arrival->frame) > HF_ARRIVAL_LEAST_DATA || spare_count == SPARE_LIMIT) {
        free(arrival);
        return;
    }
    arrival->next_spare = spares;
    spares = arrival;
    spare_count++;
}

void hf_arrival_turn_down(struct hf_arrival *arrival)
{
    struct hf_frame answer = {.kind = HF_FRAME_CLEAR, .flags = HF_CLEAR_UNRECEIVED, .cookie = arrival->frame.cookie};
    if (answer.cookie)
        hf_peer_post(arrival->peer, &answer, NULL);
    hf_arrival_free(arrival);
}

void hf_credit_send(struct hf_peer *peer)
{
    struct hf_frame frame = {.kind = HF_FRAME_CREDIT, .size = peer->eager_owed};
    hf_statistics.received.credit_settled += peer->eager_owed;
    peer->eager_owed = 0;
    hf_peer_post(peer, &frame, NULL);
}
