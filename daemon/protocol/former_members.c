#include "daemon/protocol/former_members.h"

#include <stdlib.h>
#include <string.h>

#include "proto/wire/message.h"

/* The list keeps this many former members, or as many as the view has members if that is more. */
enum { LEAST_KEPT = 1024 };

static void keep_newest(struct hf_former_members *former, size_t count)
{
    if (former->count <= count)
        return;
    size_t surplus = former->count - count;
    for (size_t i = 0; i < surplus; i++)
        hf_message_free(hf_map_remove(&former->by_serial, former->all[i]->serial));
    former->count = count;
    memmove(former->all, former->all + surplus, count * sizeof *former->all);
}

void hf_former_members_add(struct hf_former_members *former, const Hf__FormerMember *member)
{
    if (!hf_map_get(&former->by_serial, member->serial))
        hf_map_put(&former->by_serial, member->serial,
                   *HF_APPEND(former->all, former->count) = hf_message_copy(member));
}

void hf_former_members_note(struct hf_former_members *former, const struct hf_view *view, const Hf__Change *change)
{
    keep_newest(former, (size_t)HF_MAX(view->count, LEAST_KEPT));
    for (size_t i = 0; i < change->n_dead + change->n_silent; i++) {
        uint64_t id = i < change->n_dead ? change->dead[i] : change->silent[i - change->n_dead];
        const Hf__Member *member = hf_view_member(view, id);
        if (member)
            hf_former_members_add(former, HF_MESSAGE(FormerMember, former_member, .serial = hf_view_serial(view, id),
                                                     .id = id, .name = member->name));
    }
}

void hf_former_members_clear(struct hf_former_members *former)
{
    keep_newest(former, 0);
    hf_map_clear(&former->by_serial);
    free(former->all);
}
