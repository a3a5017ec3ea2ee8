#include "daemon/protocol/view.h"

#include <stdlib.h>

#include "proto/message.h"

struct hf_view *hf_view_new(uint64_t number, Hf__Member *const *members, size_t count)
{
    struct hf_view *view = hf_allocate(sizeof *view);
    *view = (struct hf_view){1, number, (int)count, hf_reallocate(NULL, count, sizeof *members), {0}};
    for (size_t i = 0; i < count; i++) {
        view->members[i] = hf_message_copy(members[i]);
        hf_map_put(&view->slots_by_id, members[i]->id, &view->members[i]);
    }
    return view;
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
    free(view->members);
    free(view);
}

int hf_view_index(const struct hf_view *view, uint64_t id)
{
    Hf__Member **slot = view ? hf_map_get(&view->slots_by_id, id) : NULL;
    return slot ? (int)(slot - view->members) : HF_NOT_A_MEMBER;
}
