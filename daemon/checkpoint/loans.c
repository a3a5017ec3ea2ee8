#include "daemon/checkpoint/loans.h"

#include <stdlib.h>

enum { EXTENT_LIMIT = 1 + HF_LAYER_LIMIT + HF_SIBLING_LIMIT };

struct loan {
    struct hf_list link;
    uint32_t proc;
    struct hf_part_key key;
    struct hf_image *image;
};

struct extents {
    Hf__Extent all[EXTENT_LIMIT];
    int fds[EXTENT_LIMIT];
    size_t count, fd_count;
};

static Hf__Extent *add_extent(struct extents *extents, struct hf_extent extent)
{
    uint32_t file = 0;
    while (file < extents->fd_count && extents->fds[file] != extent.fd)
        file++;
    if (file == extents->fd_count)
        extents->fds[extents->fd_count++] = extent.fd;
    extents->all[extents->count] = *HF_MESSAGE(Extent, extent, .file = file, .offset = extent.offset);
    return &extents->all[extents->count++];
}

void hf_loan_make(struct hf_job *job, uint32_t proc, struct hf_part_key key, struct hf_image *image,
                  struct hf_stream *stream, Hf__CheckpointReply *reply)
{
    struct loan *loan = hf_duplicate(&(struct loan){.proc = proc, .key = key, .image = image}, sizeof *loan);
    hf_list_append(&job->checkpoints->loans, &loan->link);
    const struct hf_draft *draft = &image->draft;
    struct extents extents = {0};
    Hf__Extent *layers[HF_LAYER_LIMIT], *sibling_tables[HF_SIBLING_LIMIT];
    uint64_t sibling_pages[HF_SIBLING_LIMIT];
    Hf__Draft *message = HF_MESSAGE(
        Draft, draft, .bytes = draft->paged.bytes, .table = add_extent(&extents, draft->paged.table), .layers = layers,
        .usable_layers = draft->usable_layers, .sibling_tables = sibling_tables, .sibling_pages = sibling_pages);
    for (size_t i = 0; i < draft->paged.layer_count; i++)
        layers[message->n_layers++] = add_extent(&extents, draft->paged.layers[i]);
    for (size_t i = 0; !image->is_finished && i < draft->sibling_count; i++) {
        sibling_tables[message->n_sibling_tables++] = add_extent(&extents, draft->siblings[i].table);
        sibling_pages[message->n_sibling_pages++] = draft->siblings[i].pages;
    }
    message->warm_layers = hf_image_warm_layers(image, &message->layer_bytes);
    message->file_count = (uint32_t)extents.fd_count;
    reply->draft = message;
    hf_stream_send_fds(stream, HF_NOTICE(CHECKPOINT, .checkpoint = reply), extents.fds, extents.fd_count);
    reply->draft = NULL;
}

static struct hf_image *end(struct loan *loan)
{
    struct hf_image *image = loan->image;
    hf_list_remove(&loan->link);
    free(loan);
    return image;
}

struct hf_image *hf_loan_end(struct hf_job *job, uint32_t proc, struct hf_part_key key)
{
    HF_LIST_EACH (loan, &job->checkpoints->loans, struct loan, link)
        if (loan->proc == proc && loan->key.id == key.id && loan->key.rank == key.rank)
            return end(loan);
    return NULL;
}

size_t hf_loans_count(const struct hf_job *job, uint32_t proc)
{
    size_t count = 0;
    HF_LIST_EACH (loan, &job->checkpoints->loans, struct loan, link)
        count += loan->proc == proc;
    return count;
}

void hf_checkpoints_end_loans(struct hf_job *job, uint32_t proc)
{
    if (job->checkpoints)
        HF_LIST_EACH (loan, &job->checkpoints->loans, struct loan, link)
            if (loan->proc == proc)
                hf_image_release(end(loan));
}

void hf_loans_end_all(struct hf_job *job)
{
    HF_LIST_EACH (loan, &job->checkpoints->loans, struct loan, link)
        hf_image_release(end(loan));
}

void hf_loans_serialize(struct hf_archive *archive, struct hf_checkpoints *store)
{
    HF_ARCHIVE_LIST (archive, loan, store->loans, struct loan, link) {
        HF_ARCHIVE(archive, loan->proc, loan->key.id, loan->key.rank, loan->key.shard);
        hf_image_serialize(archive, store->pool, &loan->image);
    }
}
