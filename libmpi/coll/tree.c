#include "libmpi/coll/tree.h"

#include "libmpi/base/settings.h"

enum { SHORT_RADIX = 4 };

void hf_tree_make(struct hf_tree *tree, const struct hf_team *team, MPI_Count bytes)
{
    /* For a short message, latency outweighs the cost of sending, so a wider and shallower tree is faster. */
    int64_t radix = bytes > hf_settings.tree_short    ? 2
                    : hf_team_is_oversubscribed(team) ? HF_WIDEST_RADIX
                                                      : SHORT_RADIX;
    int64_t rank = team->rank, stride = 1;
    tree->child_count = 0;
    for (; stride < team->size && !(rank & (stride * radix - 1)); stride *= radix)
        for (int64_t child = rank + stride; child < HF_MIN(rank + stride * radix, team->size); child += stride)
            tree->children[tree->child_count++] = (int)child;
    tree->parent = rank ? (int)(rank & -(stride * radix)) : -1;
    tree->end = tree->children[tree->child_count] = (int)HF_MIN(rank + stride, team->size);
}
