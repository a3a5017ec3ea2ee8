/* A window's hints. The library does not rely on any of them, so they are only stored and reported. A value that is not
 * understood is ignored. */
#include "libmpi/rma/hints.h"

#include <stdio.h>

#include "libmpi/gpu/gpu.h"
#include "libmpi/rma/calls.h"

/* The hints that take one of two values. `values[0]` is the default. */
static const struct {
    const char *key, *values[2];
} choices[] = {
    {"no_locks", {"false", "true"}},
    {"accumulate_ops", {"same_op_no_op", "same_op"}},
    {"same_size", {"false", "true"}},
    {"same_disp_unit", {"false", "true"}},
};

static const char *const orderings[] = {"rar", "raw", "war", "waw"};

static void take_ordering(struct hf_info *hints, const char *value)
{
    char words[MPI_MAX_INFO_VAL], list[sizeof "rar,raw,war,waw,"] = "", *rest = words, *end = list;
    if (hf_info_says(value, "none"))
        hf_info_put(hints, "accumulate_ordering", "none");
    snprintf(words, sizeof words, "%s", value ? value : "");
    while (rest) {
        const char *word = strsep(&rest, ",");
        size_t i = 0;
        while (i < HF_COUNT_OF(orderings) && !hf_info_says(word, orderings[i]))
            i++;
        if (i == HF_COUNT_OF(orderings))
            return;
        if (!strstr(list, orderings[i]))
            end = stpcpy(stpcpy(end, orderings[i]), ",");
    }
    end[-1] = '\0';
    hf_info_put(hints, "accumulate_ordering", list);
}

int hf_win_set_info(struct hf_win *win, const struct hf_info *info)
{
    for (size_t i = 0; i < HF_COUNT_OF(choices); i++)
        for (size_t k = 0; k < HF_COUNT_OF(choices[i].values); k++)
            if (hf_info_says(hf_info_value(info, choices[i].key), choices[i].values[k]))
                hf_info_put(win->hints, choices[i].key, choices[i].values[k]);
    take_ordering(win->hints, hf_info_value(info, "accumulate_ordering"));
    MPI_Count granularity = hf_info_number(info, "mpi_accumulate_granularity", 10);
    if (granularity >= 0)
        hf_info_put_number(win->hints, "mpi_accumulate_granularity", granularity);
    return MPI_SUCCESS;
}

int hf_win_get_info(struct hf_win *win, struct hf_info **info)
{
    *info = hf_info_new(win->hints);
    return MPI_SUCCESS;
}

void hf_hints_init(struct hf_win *win, const struct hf_info *info, bool packed)
{
    win->hints = hf_info_new(NULL);
    for (size_t i = 0; i < HF_COUNT_OF(choices); i++)
        hf_info_put(win->hints, choices[i].key, choices[i].values[0]);
    hf_info_put(win->hints, "accumulate_ordering", "rar,raw,war,waw");
    hf_info_put(win->hints, "mpi_accumulate_granularity", "0");
    hf_info_put(win->hints, "mpi_memory_alloc_kinds", hf_memory_kinds());
    if (win->flavor == MPI_WIN_FLAVOR_SHARED)
        hf_info_put(win->hints, "alloc_shared_noncontig", packed ? "false" : "true");
    hf_win_set_info(win, info);
}
