/* The daemons that have recently left the cluster. They are kept because a fact may still name them by serial
 * number. */
#pragma once

#include "daemon/protocol/view.h"

/* All zeroes is the empty list. */
struct hf_former_members {
    Hf__FormerMember **all; /* oldest first */
    size_t count;
    struct hf_map by_serial;
};

/* Adds the members of `view` that `change` evicts, and forgets those that left long ago. */
void hf_former_members_note(struct hf_former_members *former, const struct hf_view *view, const Hf__Change *change);

void hf_former_members_add(struct hf_former_members *former, const Hf__FormerMember *member);
void hf_former_members_clear(struct hf_former_members *former);
