/* What a process keeps about a window's members. It has a record only for those that it has dealt with, as origin or as
 * target, and a record lasts as long as the window. The records form a list that starts at `win->self`. New ones
 * go to its end, so a loop over it may wait. */
#pragma once

#include "libmpi/rma/window.h"

void hf_members_init(struct hf_win *win);
void hf_members_free(struct hf_win *win);

/* Notes the size and displacement unit of a rank's part. It is called for every rank, in order. */
void hf_members_note_part(struct hf_win *win, int rank, MPI_Aint size, MPI_Aint disp_unit);

/* Sets the fields that say where the part of `member->rank` is, and how it is reached. It keeps no record. */
void hf_member_locate(const struct hf_win *win, struct hf_member *member);

/* NULL for a member on another node. */
const struct hf_local_member *hf_local_member_of(const struct hf_win *win, int rank);

/* NULL if there is no record, as for MPI_PROC_NULL. */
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

/* For a call that concerns every member. */
void hf_members_add_all(struct hf_win *win);
