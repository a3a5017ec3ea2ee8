#include "launcher/pmix/exchange.h"

#include <stdlib.h>

#include "launcher/pmix/namespace.h"
#include "proto/base/list.h"
#include "proto/base/map.h"
#include "proto/base/procs.h"

#define NOTE(KIND, ...) HF_MESSAGE(PmixNote, pmix_note, .kind = HF__PMIX_NOTE__KIND__##KIND, __VA_ARGS__)

enum { DATA_LIMIT = 8 * HF_MIB };

struct fence {
    struct hf_list link;
    uint64_t id;
    struct hf_map heard; /* the nodes whose data has arrived */
    struct hf_buffer data;
    pmix_status_t status;
    /* The ranks in the fence, and the PMIx library's completion callback. These are unset until this node's ranks have
     * entered the fence; other nodes' data may arrive before that. */
    struct hf_procs members;
    pmix_modex_cbfunc_t done;
    void *done_data;
};

struct fetch {
    struct hf_list link;
    uint64_t id;
    uint32_t rank;
    pmix_modex_cbfunc_t done;
    void *done_data;
};

static struct hf_list fences = HF_LIST_INIT(fences), fetches = HF_LIST_INIT(fetches);

static struct fence *fence_with(uint64_t id)
{
    HF_LIST_EACH (fence, &fences, struct fence, link)
        if (fence->id == id)
            return fence;
    struct fence *fence = hf_duplicate(&(struct fence){.id = id}, sizeof *fence);
    hf_list_append(&fences, &fence->link);
    return fence;
}

static void finish_if_whole(struct fence *fence)
{
    if (!fence->done)
        return;
    for (size_t i = 0; i < fence->members.count; i++) {
        const struct hf_server_rank *rank = &hf_server.ranks[fence->members.ids[i]];
        if (!rank->lost && !hf_map_get(&fence->heard, rank->run->node))
            return;
    }
    fence->done(fence->status, (char *)fence->data.memory, fence->data.size, fence->done_data, free,
                fence->data.memory);
    hf_list_remove(&fence->link);
    hf_map_clear(&fence->heard);
    hf_procs_clear(&fence->members);
    free(fence);
}

static void add_part(uint64_t node, const Hf__PmixNote *note)
{
    struct fence *fence = fence_with(note->id);
    hf_map_put(&fence->heard, node, fence);
    hf_buffer_append(&fence->data, note->data.data, note->data.len);
    fence->status = note->status ? note->status : fence->status;
    finish_if_whole(fence);
}

/* Returns the ranks that `procs` names, or an empty set if any of them is not a rank of this job. */
static struct hf_procs members_of(const pmix_proc_t procs[], size_t count)
{
    struct hf_procs members = {0};
    for (size_t i = 0; i < count; i++) {
        bool all = procs[i].rank == PMIX_RANK_WILDCARD;
        if (strcmp(procs[i].nspace, hf_server.name) || (!all && procs[i].rank >= hf_server.size)) {
            hf_procs_clear(&members);
            break;
        }
        for (uint32_t rank = all ? 0 : procs[i].rank; rank < (all ? hf_server.size : procs[i].rank + 1); rank++)
            hf_procs_add(&members, rank);
    }
    return members;
}

/* Returns the id for the next fence over `members`: a hash of the ranks, plus the number of fences over that same set
 * so far. Every node thus computes the same id without communicating. */
static uint64_t next_id(struct hf_procs members)
{
    static struct hf_map counts;
    const uint64_t odd = 0x9e3779b97f4a7c15u;
    uint64_t hash = 0;
    for (size_t i = 0; i < members.count; i++)
        hash = ((hash ^ hash >> 32) + members.ids[i] + 1) * odd;
    uintptr_t count = (uintptr_t)hf_map_get(&counts, hash) + 1;
    hf_map_put(&counts, hash, (void *)count);
    return hash + count;
}

static void set_data(Hf__PmixNote *note, char *data, size_t size)
{
    if (size > DATA_LIMIT)
        note->status = PMIX_ERR_OUT_OF_RESOURCE;
    else
        note->data = (ProtobufCBinaryData){size, (uint8_t *)data};
}

pmix_status_t hf_exchange_fence(const pmix_proc_t procs[], size_t proc_count, HF_UNUSED const pmix_info_t info[],
                                HF_UNUSED size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t done,
                                void *done_data)
{
    struct hf_procs members = members_of(procs, proc_count);
    if (!members.count)
        return PMIX_ERR_BAD_PARAM;
    pthread_mutex_lock(&hf_server.lock);
    Hf__PmixNote *note = NOTE(FENCE, .id = next_id(members));
    set_data(note, data, size);
    struct hf_map told = {0};
    for (size_t i = 0; i < members.count; i++) {
        uint64_t node = hf_server.ranks[members.ids[i]].run->node;
        if (!hf_server_is_local(members.ids[i]) && !hf_map_get(&told, node))
            *HF_APPEND(note->to, note->n_to) = node;
        hf_map_put(&told, node, &told);
    }
    if (note->n_to)
        hf_server_send(HF_PMIX_REQUEST(NOTE, .note = note));
    struct fence *fence = fence_with(note->id);
    fence->members = members;
    fence->done = done;
    fence->done_data = done_data;
    add_part(hf_server.layout->own_node, note);
    pthread_mutex_unlock(&hf_server.lock);
    hf_map_clear(&told);
    free(note->to);
    return PMIX_SUCCESS;
}

static void finish_fetch(struct fetch *fetch, pmix_status_t status, ProtobufCBinaryData data)
{
    char *copy = hf_duplicate(data.data, data.len);
    fetch->done(status, copy, data.len, fetch->done_data, free, copy);
    hf_list_remove(&fetch->link);
    free(fetch);
}

pmix_status_t hf_exchange_fetch(const pmix_proc_t *proc, HF_UNUSED const pmix_info_t info[],
                                HF_UNUSED size_t info_count, pmix_modex_cbfunc_t done, void *done_data)
{
    static uint64_t last_id;
    if (strcmp(proc->nspace, hf_server.name) || proc->rank >= hf_server.size || hf_server_is_local(proc->rank))
        return PMIX_ERR_NOT_FOUND;
    pthread_mutex_lock(&hf_server.lock);
    struct fetch *fetch = hf_duplicate(
        &(struct fetch){.id = ++last_id, .rank = proc->rank, .done = done, .done_data = done_data}, sizeof *fetch);
    hf_list_append(&fetches, &fetch->link);
    uint64_t node = hf_server.ranks[proc->rank].run->node;
    if (hf_server.ranks[proc->rank].lost)
        finish_fetch(fetch, PMIX_ERR_NOT_FOUND, (ProtobufCBinaryData){0});
    else
        hf_server_send(
            HF_PMIX_REQUEST(NOTE, .note = NOTE(ASK, .n_to = 1, .to = &node, .id = fetch->id, .rank = proc->rank)));
    pthread_mutex_unlock(&hf_server.lock);
    return PMIX_SUCCESS;
}

static void send_data(const Hf__PmixNote *question, pmix_status_t status, char *data, size_t size)
{
    Hf__PmixNote *note =
        NOTE(DATA, .n_to = 1, .to = (uint64_t[]){question->from}, .id = question->id, .status = status);
    set_data(note, data, size);
    hf_server_send(HF_PMIX_REQUEST(NOTE, .note = note));
}

static void on_data(pmix_status_t status, char *data, size_t size, void *question)
{
    pthread_mutex_lock(&hf_server.lock);
    send_data(question, status, data, size);
    pthread_mutex_unlock(&hf_server.lock);
    hf_message_free(question);
}

static void answer(const Hf__PmixNote *note)
{
    pmix_proc_t proc = hf_namespace_proc(note->rank);
    Hf__PmixNote *question = hf_message_copy(note);
    pmix_status_t status = PMIx_server_dmodex_request(&proc, on_data, question);
    if (status) {
        send_data(note, status, NULL, 0);
        hf_message_free(question);
    }
}

void hf_exchange_receive(const Hf__PmixNote *note)
{
    if (note->kind == HF__PMIX_NOTE__KIND__FENCE) {
        add_part(note->from, note);
    } else if (note->kind == HF__PMIX_NOTE__KIND__ASK) {
        answer(note);
    } else {
        HF_LIST_EACH (fetch, &fetches, struct fetch, link)
            if (fetch->id == note->id)
                finish_fetch(fetch, note->status, note->data);
    }
}

void hf_exchange_reconsider(void)
{
    HF_LIST_EACH (fence, &fences, struct fence, link)
        finish_if_whole(fence);
    HF_LIST_EACH (fetch, &fetches, struct fetch, link)
        if (hf_server.ranks[fetch->rank].lost)
            finish_fetch(fetch, PMIX_ERR_NOT_FOUND, (ProtobufCBinaryData){0});
}
