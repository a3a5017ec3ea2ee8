#include "daemon/protocol/view.h"

#include <stdlib.h>
#include <string.h>

#include "proto/wire/message.h"

/* Makes a view of `count` members, of which the last `absent_count` are absent. Takes ownership of `serials`. */
static struct hf_view *make_view(uint64_t number, Hf__Member *const *members, uint32_t *serials, size_t count,
                                 size_t absent_count, uint32_t last_serial)
{
    struct hf_view *view = hf_allocate(sizeof *view);
    *view = (struct hf_view){.references = 1,
                             .number = number,
                             .count = (int)(count - absent_count),
                             .absent_count = (int)absent_count,
                             .members = hf_reallocate(NULL, count, sizeof *members),
                             .serials = serials,
                             .last_serial = last_serial};
    for (size_t i = 0; i < count; i++) {
        view->members[i] = hf_message_copy(members[i]);
        hf_map_put(&view->slots_by_id, members[i]->id, &view->members[i]);
        hf_map_put(&view->slots_by_serial, serials[i], &view->members[i]);
        if (i < count - absent_count)
            hf_map_put(&view->slots_by_name, hf_hash_text(0, members[i]->name), &view->members[i]);
    }
    return view;
}

struct hf_view *hf_view_first(Hf__Member *const *members, size_t count)
{
    uint32_t *serials = hf_reallocate(NULL, count, sizeof *serials);
    for (uint32_t i = 0; i < count; i++)
        serials[i] = i + 1;
    return make_view(1, members, serials, count, 0, (uint32_t)count);
}

struct hf_view *hf_view_from_whole(uint64_t number, const Hf__WholeView *whole)
{
    if (whole->n_serials != whole->n_members || whole->absent_count > whole->n_members)
        return NULL;
    struct hf_view *view =
        make_view(number, whole->members, hf_duplicate(whole->serials, whole->n_serials * sizeof *whole->serials),
                  whole->n_members, whole->absent_count, whole->last_serial);
    view->change = whole->change ? hf_message_copy(whole->change) : NULL;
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
    uint32_t *serials = hf_reallocate(NULL, count, sizeof *serials), last_serial = view->last_serial;
    for (size_t i = 0; i < count; i++)
        serials[i] = hf_view_has(view, members[i]->id) ? hf_view_serial(view, members[i]->id) : ++last_serial;
    hf_view_release(view->successor);
    view->successor = make_view(view->number + 1, members, serials, count, count - present, last_serial);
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
    hf_map_clear(&view->slots_by_serial);
    hf_map_clear(&view->slots_by_name);
    free(view->serials);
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

const Hf__Member *hf_view_named(const struct hf_view *view, const char *name)
{
    Hf__Member **slot = hf_map_get(&view->slots_by_name, hf_hash_text(0, name));
    return slot && !strcmp((*slot)->name, name) ? *slot : NULL;
}

uint32_t hf_view_serial(const struct hf_view *view, uint64_t id)
{
    Hf__Member **slot = hf_map_get(&view->slots_by_id, id);
    return slot ? view->serials[slot - view->members] : 0;
}

int hf_view_index_of_serial(const struct hf_view *view, uint32_t serial)
{
    Hf__Member **slot = hf_map_get(&view->slots_by_serial, serial);
    return slot ? (int)(slot - view->members) : HF_NOT_A_MEMBER;
}

Hf__WholeView hf_view_whole(const struct hf_view *view)
{
    size_t count = (size_t)view->count + (size_t)view->absent_count;
    return *HF_MESSAGE(WholeView, whole_view, .n_members = count, .members = view->members, .n_serials = count,
                       .serials = view->serials, .absent_count = (uint32_t)view->absent_count,
                       .last_serial = view->last_serial, .change = view->change);
}

void hf_view_serialize(struct hf_archive *archive, struct hf_view **view)
{
    HF_ARCHIVE_IF (archive, "view", *view) {
        Hf__WholeView own = *view ? hf_view_whole(*view) : (Hf__WholeView){0}, *whole = &own;
        uint64_t number = *view ? (*view)->number : 0;
        HF_ARCHIVE(archive, number);
        HF_ARCHIVE_MESSAGE(archive, whole, whole_view);
        if (hf_archive_loads(archive) && whole) {
            *view = hf_view_from_whole(number, whole);
            hf_message_free(whole);
        }
    }
}
