#include "libmpi/rma/wire.h"

#include <stdlib.h>

#include "libmpi/ft/ft.h"
#include "libmpi/rma/members.h"

struct parcel {
    struct hf_outgoing outgoing;
    struct hf_cursor data;
    struct hf_member *member;
    struct hf_list lent; /* link in `win->parcels` if `data` is the program's memory; otherwise unlinked */
    struct hf_request *request;
};

struct hf_member *hf_frame_sender(const struct hf_peer *peer)
{
    const struct hf_frame *frame = &peer->intake.frame;
    struct hf_win *win = hf_win_find(frame->context);
    if (!win || hf_win_is_revoked(win) || (unsigned)frame->source >= (unsigned)win->peer_count)
        return NULL;
    struct hf_member *member = hf_member_at(win, frame->source);
    return member->peer == peer ? member : NULL;
}

void hf_intake_disown(struct hf_peer *peer, const void *owner)
{
    if (peer->intake.owner == owner) {
        peer->intake.owner = NULL;
        peer->intake.into = NULL;
    }
}

static void on_sent(struct hf_outgoing *outgoing, int error)
{
    struct parcel *parcel = (struct parcel *)outgoing;
    struct hf_member *member = parcel->member;
    struct hf_win *win = member->win;
    if (hf_list_empty(&parcel->lent)) {
        win->backlog_bytes -= sizeof *parcel + parcel->data.size;
        free(parcel->data.base);
    }
    hf_list_remove(&parcel->lent);
    hf_release(parcel->data.type);
    if (parcel->request)
        hf_request_complete(parcel->request, error);
    free(parcel);
    /* A frame was dropped for lack of memory, so later ones would be misapplied: revoke the window. */
    if (error == MPI_ERR_NO_MEM && !win->closed)
        hf_comm_revoke(win->comm);
    hf_release(win);
}

static struct parcel *make_parcel(struct hf_member *member, struct hf_frame frame, struct hf_cursor data)
{
    struct parcel *parcel = hf_reallocate(NULL, 1, sizeof *parcel);
    *parcel = (struct parcel){{.frame = frame, .data = &parcel->data, .sent = on_sent}, data, member, {0}, NULL};
    hf_list_init(&parcel->lent);
    hf_retain(member->win);
    hf_retain(data.type);
    return parcel;
}

void hf_parcel_give(struct hf_member *member, struct hf_frame frame, void *memory)
{
    if (hf_peer_try_send(member->peer, &frame, memory)) {
        free(memory);
        return;
    }
    struct parcel *parcel = make_parcel(member, frame, hf_cursor_of_bytes(memory, frame.size));
    member->win->backlog_bytes += sizeof *parcel + frame.size;
    hf_peer_send(member->peer, &parcel->outgoing);
}

void hf_parcel_lend(struct hf_member *member, struct hf_frame frame, struct hf_cursor data, struct hf_request *request)
{
    struct parcel *parcel = make_parcel(member, frame, data);
    parcel->request = request;
    hf_list_append(&member->win->parcels, &parcel->lent);
    hf_peer_send(member->peer, &parcel->outgoing);
}

void hf_parcels_recall(struct hf_win *win, int error)
{
    struct parcel *parcel;
    while ((parcel = HF_LIST_FIRST(&win->parcels, struct parcel, lent))) {
        hf_peer_withdraw(parcel->member->peer, &parcel->outgoing);
        on_sent(&parcel->outgoing, error);
    }
}
