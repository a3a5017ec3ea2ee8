/* The memory that this process exposes, and whether an access stays inside a window. */
#include <search.h>
#include <stdlib.h>

#include "libmpi/rma/calls.h"
#include "libmpi/rma/memory.h"

enum { RUNS_AT_ONCE = 64 };

struct attachment {
    struct hf_region region;
    struct hf_list link;
};

/* The key of a search for the last region that starts at or below `address`. */
struct query {
    uintptr_t address;
    bool wants_empty;
    struct attachment *found;
};

static uintptr_t end_of(struct hf_region region)
{
    return (uintptr_t)region.base + region.size;
}

/* Empty regions come first, since they may lie anywhere, even inside others. Several may have the same address. */
static int compare(const void *one, const void *other)
{
    const struct hf_region *a = one, *b = other;
    if (!a->size != !b->size)
        return a->size ? 1 : -1;
    return a->base != b->base ? (a->base > b->base) - (a->base < b->base) : (a > b) - (a < b);
}

static int descend(const void *key, const void *node)
{
    struct query *query = (struct query *)key;
    struct attachment *attachment = (struct attachment *)node;
    if (query->wants_empty != !attachment->region.size)
        return query->wants_empty ? -1 : 1;
    if ((uintptr_t)attachment->region.base > query->address)
        return -1;
    query->found = attachment;
    return 1;
}

static struct attachment *last_up_to(const struct hf_regions *regions, uintptr_t address, bool wants_empty)
{
    struct query query = {address, wants_empty, NULL};
    tfind(&query, &regions->by_address, descend);
    return query.found;
}

static void forget_listing(struct hf_regions *regions)
{
    free(regions->listed);
    regions->listed = NULL;
}

int hf_regions_add(struct hf_regions *regions, struct hf_region region)
{
    struct attachment *attachment = hf_duplicate(&(struct attachment){.region = region}, sizeof *attachment);
    if (!tsearch(attachment, &regions->by_address, compare)) {
        free(attachment);
        return hf_out_of_memory(sizeof *attachment);
    }
    hf_list_append(&regions->in_order, &attachment->link);
    regions->count++;
    forget_listing(regions);
    return MPI_SUCCESS;
}

void hf_regions_clear(struct hf_regions *regions)
{
    tdestroy(regions->by_address, free);
    forget_listing(regions);
}

const struct hf_region *hf_win_regions(struct hf_win *win, size_t *count)
{
    struct hf_regions *regions = &win->regions;
    *count = 0;
    if (!regions->listed)
        HF_LIST_EACH (attachment, &regions->in_order, struct attachment, link)
            *HF_APPEND(regions->listed, *count) = attachment->region;
    *count = regions->count;
    return regions->listed;
}

/* The end of the last non-empty region that starts at or below `address`, or 0. */
static uintptr_t reach_from(const struct hf_regions *regions, uintptr_t address)
{
    const struct attachment *last = last_up_to(regions, address, false);
    return last ? end_of(last->region) : 0;
}

/* Whether [low, high) is all attached memory. It may span several adjacent regions. */
static bool regions_cover(const struct hf_regions *regions, __int128 low, __int128 high)
{
    while (low >= 0 && low < high && high <= UINTPTR_MAX) {
        uintptr_t reach = reach_from(regions, (uintptr_t)low);
        if (reach <= low)
            return false;
        low = reach;
    }
    return low >= high;
}

static bool regions_cover_runs(const struct hf_regions *regions, struct hf_cursor cursor)
{
    struct iovec runs[RUNS_AT_ONCE];
    for (size_t count; (count = hf_cursor_runs(&cursor, SIZE_MAX, runs, RUNS_AT_ONCE));)
        for (size_t i = 0; i < count; i++)
            if (!regions_cover(regions, (uintptr_t)runs[i].iov_base,
                               (__int128)(uintptr_t)runs[i].iov_base + runs[i].iov_len))
                return false;
    return true;
}

bool hf_member_covers(const struct hf_member *member, const struct hf_cursor *target)
{
    const struct hf_win *win = member->win;
    const struct hf_datatype *type = target->type;
    __int128 low = (intptr_t)target->base, high = low + target->size;
    if (!target->size)
        return true;
    if (type) {
        __int128 last = (__int128)(target->size / (size_t)type->size - 1) * type->extent;
        high = low + type->true_lower_bound + type->true_extent + HF_MAX(last, 0);
        low += type->true_lower_bound + HF_MIN(last, 0);
    }
    if (win->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return low >= 0 && high <= member->size;
    if (low < 0 || high > INTPTR_MAX)
        return false;
    return member != win->self || regions_cover(&win->regions, low, high) ||
           (type && regions_cover_runs(&win->regions, *target));
}

static int check_dynamic(const struct hf_win *win)
{
    return win->flavor == MPI_WIN_FLAVOR_DYNAMIC ? MPI_SUCCESS : hf_fail(MPI_ERR_RMA_FLAVOR, "win is not dynamic");
}

int hf_win_attach(struct hf_win *win, void *base, MPI_Aint size)
{
    struct hf_region region = {base, (size_t)size};
    HF_TRY(check_dynamic(win));
    if (size && (!base || end_of(region) < (uintptr_t)base))
        return hf_fail(MPI_ERR_RMA_ATTACH, "there can be no memory at %p", base);
    if (size && reach_from(&win->regions, end_of(region) - 1) > (uintptr_t)base)
        return hf_fail(MPI_ERR_RMA_ATTACH, "the memory at %p overlaps some that is attached already", base);
    return hf_regions_add(&win->regions, region);
}

int hf_win_detach(struct hf_win *win, const void *base)
{
    struct hf_regions *regions = &win->regions;
    HF_TRY(check_dynamic(win));
    struct attachment *found = last_up_to(regions, (uintptr_t)base, true);
    if (!found || found->region.base != base)
        found = last_up_to(regions, (uintptr_t)base, false);
    if (!found || found->region.base != base)
        return hf_fail(MPI_ERR_BASE, "no attached memory starts at %p", base);
    tdelete(found, &regions->by_address, compare);
    hf_list_remove(&found->link);
    free(found);
    regions->count--;
    forget_listing(regions);
    return MPI_SUCCESS;
}
