#include "daemon/protocol/view.h"

#include <stdlib.h>
#include <string.h>

#include "proto/message.h"

struct hf_view *hf_view_new(uint64_t number, Hf__Member *const *members, size_t count)
{
    struct hf_view *view = hf_allocate(sizeof *view);
    *view = (struct hf_view){.references = 1, .number = number, .count = (int)count};
    view->members = hf_reallocate(NULL, count, sizeof *members);
    for (size_t i = 0; i < count; i++) {
        view->members[i] = hf_message_copy(members[i]);
        hf_map_put(&view->slots_by_id, members[i]->id, &view->members[i]);
    }
    return view;
}

static bool are_equal(const Hf__Change *one, const Hf__Change *other)
{
    ProtobufCBinaryData a = hf_message_encode(one), b = hf_message_encode(other);
    bool equal = a.len == b.len && !memcmp(a.data, b.data, a.len);
    free(a.data);
    free(b.data);
    return equal;
}

static void strike_out(Hf__Member **members, const struct hf_view *view, const uint64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (hf_view_has(view, ids[i]))
            members[hf_view_index(view, ids[i])] = NULL;
}

struct hf_view *hf_view_after(struct hf_view *view, const Hf__Change *change)
{
    if (view->successor && are_equal(view->successor->change, change))
        return hf_view_retain(view->successor);
    Hf__Member **members = hf_reallocate(NULL, (size_t)view->count + change->n_joined, sizeof *members);
    memcpy(members, view->members, (size_t)view->count * sizeof *members);
    strike_out(members, view, change->dead, change->n_dead);
    strike_out(members, view, change->silent, change->n_silent);
    size_t count = 0;
    for (int i = 0; i < view->count; i++)
        if (members[i])
            members[count++] = members[i];
    for (size_t i = 0; i < change->n_joined; i++)
        members[count++] = change->joined[i];
    hf_view_release(view->successor);
    view->successor = hf_view_new(view->number + 1, members, count);
    view->successor->change = hf_message_copy(change);
    free(members);
    return hf_view_retain(view->successor);
}

struct hf_view *hf_view_retain(struct hf_view *view)
{
    view->references++;
    return view;
}

void hf_view_release(struct hf_view *view)
{
    if (!view || --view->references)
        return;
    for (int i = 0; i < view->count; i++)
        hf_message_free(view->members[i]);
    hf_map_clear(&view->slots_by_id);
    hf_message_free(view->change);
    hf_view_release(view->successor);
    free(view->members);
    free(view);
}

int hf_view_index(const struct hf_view *view, uint64_t id)
{
    Hf__Member **slot = view ? hf_map_get(&view->slots_by_id, id) : NULL;
    return slot ? (int)(slot - view->members) : HF_NOT_A_MEMBER;
}
