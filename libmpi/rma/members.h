/* A hash table, for each window, of this process's state for the window's ranks. A rank gets its struct hf_member when
 * this process first deals with it as an origin or a target, and keeps it until the window is freed. The structs also
 * form a list that starts at `win->self`. New ones are only appended, so a loop over the list stays valid even if its
 * body polls or waits. */
#pragma once

#include "libmpi/rma/window.h"

void hf_members_init(struct hf_win *win);
void hf_members_free(struct hf_win *win);

/* Stores the size and displacement unit of a rank's window. It is called for every rank, in order. */
void hf_members_note_part(struct hf_win *win, int rank, MPI_Aint size, MPI_Aint disp_unit);

/* Fills in the fields of `member` that say where the window memory of rank `member->rank` is, and how this process
 * reaches it. `member` may be a temporary struct, since `win` keeps no pointer to it. */
void hf_member_locate(const struct hf_win *win, struct hf_member *member);

/* Returns the rank's entry in the window's shared-memory list of its ranks on this node, or NULL if the rank is on
 * another node. */
const struct hf_local_member *hf_local_member_of(const struct hf_win *win, int rank);

/* Returns this process's state for the rank, or NULL if none has been created yet or `rank` is MPI_PROC_NULL. */
static inline struct hf_member *hf_member_find(const struct hf_win *win, int rank)
{
    struct hf_member *member = win->buckets[(unsigned)rank & win->bucket_mask];
    while (HF_UNLIKELY(member->rank != rank))
        if (!(member = member->same_bucket))
            return NULL;
    return member;
}

struct hf_member *hf_member_add(struct hf_win *win, int rank);

static inline struct hf_member *hf_member_at(struct hf_win *win, int rank)
{
    struct hf_member *member = hf_member_find(win, rank);
    return HF_LIKELY(member) ? member : hf_member_add(win, rank);
}

/* Gives every rank of the window's group an hf_member, for a call that concerns them all. */
void hf_members_add_all(struct hf_win *win);
