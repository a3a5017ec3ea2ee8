/* A k-nomial tree whose root is a team's rank 0. Every subtree is a range of consecutive ranks, and the lowest of those
 * ranks is the subtree's root. */
#pragma once

#include "libmpi/coll/layout.h"

enum { HF_WIDEST_RADIX = 32, HF_MOST_CHILDREN = (HF_WIDEST_RADIX - 1) * 7 };

struct hf_tree {
    int parent; /* -1 at the root */
    int end;    /* one past this subtree's last rank */
    int child_count;
    /* The children's ranks in ascending order, followed by `end`. So child i's subtree ends before children[i + 1]. */
    int children[HF_MOST_CHILDREN + 1];
};

/* Finds this rank's parent and children, in a tree whose radix suits messages of `bytes` bytes. */
void hf_tree_make(struct hf_tree *tree, const struct hf_team *team, MPI_Count bytes);
