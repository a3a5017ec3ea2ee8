#include "daemon/protocol/view.h"

#include <stdlib.h>
#include <string.h>

#include "proto/wire/message.h"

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
    for (size_t i = 0; i < count; i++) {
        Hf__Member **slot = hf_map_get(&view->slots_by_id, ids[i]);
        if (slot)
            members[slot - view->members] = NULL;
    }
}

static size_t append_remaining(Hf__Member **members, size_t count, Hf__Member *const *from, int from_count)
{
    for (int i = 0; i < from_count; i++)
        if (from[i])
            members[count++] = from[i];
    return count;
}

struct hf_view *hf_view_after(struct hf_view *view, const Hf__Change *change)
{
    if (view->successor && are_equal(view->successor->change, change))
        return hf_view_retain(view->successor);
    size_t before = (size_t)view->count + (size_t)view->absent_count;
    Hf__Member **staying = hf_duplicate(view->members, before * sizeof *staying);
    strike_out(staying, view, change->dead, change->n_dead);
    strike_out(staying, view, change->silent, change->n_silent);
    strike_out(staying, view, change->absent, change->n_absent);
    for (size_t i = 0; i < change->n_joined; i++)
        strike_out(staying, view, &change->joined[i]->id, 1);

    Hf__Member **members = hf_reallocate(NULL, before + change->n_joined + change->n_absent, sizeof *members);
    size_t present = append_remaining(members, 0, staying, view->count);
    present = append_remaining(members, present, change->joined, (int)change->n_joined);
    size_t count = append_remaining(members, present, staying + view->count, view->absent_count);
    for (size_t i = 0; i < change->n_absent; i++)
        if (hf_view_is_present(view, change->absent[i]))
            members[count++] = view->members[hf_view_index(view, change->absent[i])];
    free(staying);
    hf_view_release(view->successor);
    view->successor = hf_view_new(view->number + 1, members, count);
    hf_view_set_absent_count(view->successor, (int)(count - present));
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
    for (int i = 0; i < view->count + view->absent_count; i++)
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
    return slot && slot < view->members + view->count ? (int)(slot - view->members) : HF_NOT_A_MEMBER;
}

const Hf__Member *hf_view_member(const struct hf_view *view, uint64_t id)
{
    Hf__Member **slot = view ? hf_map_get(&view->slots_by_id, id) : NULL;
    return slot ? *slot : NULL;
}
