/* The memory that this process exposes, and whether an access stays inside a window. */
#include <stdlib.h>

#include "libmpi/rma/calls.h"
#include "libmpi/rma/memory.h"

enum { RUNS_AT_ONCE = 64 };

/* How many regions start at or below `address`. */
static size_t count_up_to(const struct hf_regions *regions, uintptr_t address)
{
    size_t low = 0, high = regions->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)regions->sorted[middle].base <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uintptr_t end_of(struct hf_region region)
{
    return (uintptr_t)region.base + region.size;
}

void hf_regions_add(struct hf_regions *regions, struct hf_region region)
{
    size_t at = count_up_to(regions, (uintptr_t)region.base), count = regions->count;
    *HF_APPEND(regions->attached, regions->count) = region;
    regions->sorted = hf_make_room(regions->sorted, count, sizeof region);
    memmove(regions->sorted + at + 1, regions->sorted + at, (count - at) * sizeof region);
    regions->sorted[at] = region;
}

void hf_regions_clear(struct hf_regions *regions)
{
    free(regions->attached);
    free(regions->sorted);
    *regions = (struct hf_regions){0};
}

/* The end of the last non-empty region that starts at or below `address`, or 0. */
static uintptr_t reach_from(const struct hf_regions *regions, uintptr_t address)
{
    size_t at = count_up_to(regions, address);
    while (at && !regions->sorted[at - 1].size)
        at--;
    return at ? end_of(regions->sorted[at - 1]) : 0;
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
    hf_regions_add(&win->regions, region);
    return MPI_SUCCESS;
}

/* Searches backward from `regions[searched - 1]` for a region that starts at `base`, and removes it. */
static void remove_region(struct hf_region regions[], size_t count, size_t searched, const void *base)
{
    while (regions[--searched].base != base)
        continue;
    memmove(regions + searched, regions + searched + 1, (count - searched - 1) * sizeof *regions);
}

int hf_win_detach(struct hf_win *win, const void *base)
{
    struct hf_regions *regions = &win->regions;
    HF_TRY(check_dynamic(win));
    size_t at = count_up_to(regions, (uintptr_t)base);
    if (!at || regions->sorted[at - 1].base != base)
        return hf_fail(MPI_ERR_BASE, "no attached memory starts at %p", base);
    remove_region(regions->sorted, regions->count, at, base);
    remove_region(regions->attached, regions->count, regions->count, base);
    regions->count--;
    return MPI_SUCCESS;
}
