#include "libmpi/client/inquiries.h"

#include "libmpi/base/state.h"
#include "libmpi/client/renumbering.h"
#include "libmpi/client/snapshots.h"
#include "libmpi/progress/progress_thread.h"
#include "proto/wire/message.h"
#include "proto/wire/socket.h"
#include "survey.pb-c.h"

enum { COMMUNICATOR_BYTES_LIMIT = 256 * HF_KIB };

struct reply {
    struct hf_inspection inspection;
    Hf__Inspection *message;
    size_t communicator_bytes;
};

static struct hf_buffer input;
static void (*inquiry_handler)(const struct hf_inquiry *inquiry, struct hf_inspection *inspection);

bool hf_inspection_admits_comm(struct hf_inspection *inspection)
{
    struct reply *reply = HF_CONTAINER(inspection, struct reply, inspection);
    reply->message->partial = reply->communicator_bytes > COMMUNICATOR_BYTES_LIMIT;
    return !reply->message->partial;
}

void hf_inspection_add_comm(struct hf_inspection *inspection, const struct hf_listed_comm *comm)
{
    struct reply *reply = HF_CONTAINER(inspection, struct reply, inspection);
    Hf__Communicator *made =
        HF_NEW_MESSAGE(Communicator, communicator, .context = comm->context, .name = comm->name,
                       .purpose = (Hf__Communicator__Purpose)comm->purpose, HF_GROUP(comm->group),
                       .local_size = comm->local_size, .collectives = comm->collectives, .revoked = comm->revoked);
    reply->communicator_bytes += protobuf_c_message_get_packed_size(&made->base);
    *HF_APPEND(reply->message->communicators, reply->message->n_communicators) = made;
}

void hf_inspection_add_position(struct hf_inspection *inspection, uint64_t context, uint64_t collectives,
                                uint64_t agreements)
{
    Hf__Inspection *message = HF_CONTAINER(inspection, struct reply, inspection)->message;
    *HF_APPEND(message->positions, message->n_positions) =
        HF_NEW_MESSAGE(Position, position, .context = context, .collectives = collectives, .agreements = agreements);
}

void hf_inspection_add_stack(struct hf_inspection *inspection, const struct hf_stack *stack, bool is_main_thread)
{
    Hf__Inspection *message = HF_CONTAINER(inspection, struct reply, inspection)->message;
    Hf__Stack *made = *HF_APPEND(message->stacks, message->n_stacks) =
        HF_NEW_MESSAGE(Stack, stack, .main = is_main_thread);
    for (size_t i = 0; i < stack->depth; i++)
        hf_location_of(stack->frames[i], *HF_APPEND(made->frames, made->n_frames) = hf_allocate(HF_LOCATION_BYTES));
}

static void add_envelopes(Hf__Envelope ***messages, size_t *count, const struct hf_envelope_list *list)
{
    for (const struct hf_listed_envelope *each = list->envelopes; each < list->envelopes + list->count; each++)
        *HF_APPEND(*messages, *count) = HF_NEW_MESSAGE(Envelope, envelope, .context = each->context, .proc = each->proc,
                                                       .tag = each->tag, .collective = each->collective);
}

static bool answer(int fd, const Hf__Inquiry *inquiry)
{
    Hf__Inspection *message = HF_NEW_MESSAGE(Inspection, inspection, .number = inquiry->number);
    struct reply reply = {.message = message};
    struct hf_inspection *found = &reply.inspection;
    inquiry_handler(&(struct hf_inquiry){inquiry->communicators, inquiry->windows, inquiry->waits, inquiry->contexts,
                                         inquiry->n_contexts, inquiry->stacks},
                    found);
    message->last_call = hf_format("%s", found->last_call);
    message->threaded = found->threaded;
    message->calls = found->calls;
    message->in_call = found->in_call;
    message->polling = found->polling;
    message->activity = found->activity;
    add_envelopes(&message->receives, &message->n_receives, &found->receives);
    add_envelopes(&message->unreceived, &message->n_unreceived, &found->unreceived);
    message->sending_to = found->sending_to.ids;
    message->n_sending_to = found->sending_to.count;
    bool sent = hf_unix_send_message(fd, hf_renumber(message, HF_TO_DAEMON), NULL, 0);
    hf_message_free(message);
    return sent;
}

static bool serve(int fd)
{
    /* Do not read `fd` once MPI is finalized: the program may have closed it, and opened another file in its place. */
    if (hf_state.mailbox->may_exit || hf_unix_receive(fd, &input, NULL) <= 0)
        return false;
    bool malformed, open = true;
    Hf__Inquiry *inquiry;
    while (open && (inquiry = hf_message_take(&input, &hf__inquiry__descriptor, &malformed))) {
        hf_renumber(inquiry, HF_FROM_DAEMON);
        if (inquiry->snapshot) {
            hf_daemon_snapshot_was_ordered(inquiry);
            continue;
        }
        open = answer(fd, inquiry);
        hf_message_free(inquiry);
    }
    return open && !malformed;
}

void hf_daemon_on_inquiry(void (*handler)(const struct hf_inquiry *inquiry, struct hf_inspection *inspection))
{
    inquiry_handler = handler;
    hf_buffer_clear(&input);
    hf_progress_thread_serve(hf_state.inquiries, serve);
}
