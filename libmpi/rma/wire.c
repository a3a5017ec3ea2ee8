#include "libmpi/rma/wire.h"

#include <stdlib.h>

#include "libmpi/ft/ft.h"
#include "libmpi/rma/members.h"

struct window_send {
    struct hf_outgoing outgoing;
    struct hf_cursor data;
    struct hf_member *member;
    struct hf_list lent; /* link in `win->borrowing_sends` if `data` is the program's memory; otherwise unlinked */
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
    struct window_send *send = (struct window_send *)outgoing;
    struct hf_member *member = send->member;
    struct hf_win *win = member->win;
    if (hf_list_empty(&send->lent)) {
        win->backlog_bytes -= sizeof *send + send->data.size;
        free(send->data.base);
    }
    hf_list_remove(&send->lent);
    hf_release(send->data.type);
    if (send->request)
        hf_request_complete(send->request, error);
    free(send);
    /* Revoke the window if this frame was dropped for lack of memory. The peer cannot tell that a frame is missing, and
     * would misread the later ones. */
    if (error == MPI_ERR_NO_MEM && !win->closed)
        hf_comm_revoke(win->comm);
    hf_release(win);
}

static struct window_send *make_send(struct hf_member *member, struct hf_frame frame, struct hf_cursor data)
{
    struct window_send *send = hf_reallocate(NULL, 1, sizeof *send);
    *send = (struct window_send){{.frame = frame, .data = &send->data, .sent = on_sent}, data, member, {0}, NULL};
    hf_list_init(&send->lent);
    hf_retain(member->win);
    hf_retain(data.type);
    return send;
}

void hf_window_send_owned(struct hf_member *member, struct hf_frame frame, void *memory)
{
    if (hf_peer_try_send(member->peer, &frame, memory)) {
        free(memory);
        return;
    }
    struct window_send *send = make_send(member, frame, hf_cursor_of_bytes(memory, frame.size));
    member->win->backlog_bytes += sizeof *send + frame.size;
    hf_peer_send(member->peer, &send->outgoing);
}

void hf_window_send_borrowed(struct hf_member *member, struct hf_frame frame, struct hf_cursor data,
                             struct hf_request *request)
{
    struct window_send *send = make_send(member, frame, data);
    send->request = request;
    hf_list_append(&member->win->borrowing_sends, &send->lent);
    hf_peer_send(member->peer, &send->outgoing);
}

void hf_window_cancel_sends(struct hf_win *win, int error)
{
    struct window_send *send;
    while ((send = HF_LIST_FIRST(&win->borrowing_sends, struct window_send, lent))) {
        hf_peer_withdraw(send->member->peer, &send->outgoing);
        on_sent(&send->outgoing, error);
    }
}
