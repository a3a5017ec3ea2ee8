/* A k-nomial tree whose root is a team's rank 0. Every subtree is a run of consecutive ranks, led by its lowest. */
#pragma once

#include "libmpi/coll/layout.h"

enum { HF_WIDEST_RADIX = 32, HF_MOST_CHILDREN = (HF_WIDEST_RADIX - 1) * 7 };

struct hf_tree {
    int parent; /* -1 at the root */
    int end;    /* one past this subtree's last rank */
    int child_count;
    /* In ascending order, and then `end`: so each child's subtree ends where the next entry starts. */
    int children[HF_MOST_CHILDREN + 1];
};

/* The tree that suits messages of this size. */
void hf_tree_make(struct hf_tree *tree, const struct hf_team *team, MPI_Count bytes);
