#include "libmpi/message/gpu_pull.h"

#include "libmpi/client/proc_map.h"

bool hf_gpu_pull_describe(const struct hf_transfer *transfer, struct hf_gpu_offer *offer)
{
    const struct hf_cursor *data = &transfer->data;
    offer->offer_epoch = hf_state.mailbox->offer_epoch;
    return hf_cursor_is_contiguous(data) &&
           hf_gpu_export(data->base + data->position, data->size - data->position, &offer->exported);
}

void hf_gpu_pull_withdraw_all(void)
{
    if (hf_gpu_supported)
        hf_state.mailbox->offer_epoch++;
}

bool hf_gpu_pull(struct hf_transfer *transfer, const struct hf_gpu_offer *offer)
{
    struct hf_cursor to = transfer->data;
    int mailbox = hf_mailbox_of(transfer->peer->proc);
    if (mailbox < 0 || transfer->peer->state || !hf_cursor_is_on_gpu(&to))
        return false;
    const void *from = hf_gpu_import(transfer->peer->proc, &offer->exported, hf_cursor_first_byte(&to));
    if (!from)
        return false;
    hf_cursor_unpack(&to, from, (size_t)transfer->request.bytes);
    hf_gpu_imports_trim();
    if (hf_state.control_block->mailboxes[mailbox].offer_epoch != offer->offer_epoch)
        return false;
    hf_statistics.gpu_ipc_bytes += (uint64_t)transfer->request.bytes;
    return true;
}

/* Unmaps the GPU memory of a peer that has ended. A mapping would keep that memory allocated, and a process that
 * replaces the peer may need it. */
static void on_peer_gone(struct hf_peer *peer)
{
    hf_gpu_imports_drop(peer->proc);
}

void hf_gpu_pull_start(void)
{
    if (!hf_gpu_load())
        return;
    /* Start this process's offer_epoch at a value that no other process uses. A receiver trusts an offered buffer while
     * the sender's mailbox shows the epoch in the offer. If this process has taken over a dead one's mailbox, an equal
     * epoch would make the dead process's offers look valid. */
    hf_state.mailbox->offer_epoch = ((uint64_t)hf_state.proc + 1) << 32;
    hf_peers_listen(on_peer_gone);
}
