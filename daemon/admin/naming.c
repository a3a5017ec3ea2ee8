#include "daemon/admin/naming.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_PHRASE = 80, LONGEST_NAME = 128 };

static int compare_numbers(const void *one, const void *other)
{
    uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
    return (a > b) - (a < b);
}

char *hf_name_ranges(const struct hf_job *job, const uint32_t *procs, size_t count)
{
    /* Spawned processes sort after the ranks, with a gap that no range spans. */
    const uint32_t spawned = 2 * HF_PROC_LIMIT;
    uint32_t *numbers = hf_reallocate(NULL, count, sizeof *numbers);
    for (size_t i = 0; i < count; i++) {
        const struct hf_proc *proc = job->procs[procs[i]];
        numbers[i] = hf_proc_is_spawned(proc) ? spawned + proc->id : hf_proc_known_rank(proc);
    }
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    struct hf_buffer text = {0};
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && numbers[last + 1] <= numbers[last] + 1;)
            last++;
        const char *mark = numbers[first] >= spawned ? "p" : "";
        hf_buffer_print(&text, "%s%s%u", first ? "," : "", mark, numbers[first] % spawned);
        if (numbers[last] > numbers[first])
            hf_buffer_print(&text, "-%s%u", mark, numbers[last] % spawned);
    }
    free(numbers);
    return hf_buffer_to_text(&text);
}

char *hf_name_ranks(const struct hf_job *job, const uint32_t *procs, size_t count)
{
    char *ranges = hf_name_ranges(job, procs, count);
    const char *cut = strlen(ranges) > LONGEST_PHRASE ? memrchr(ranges, ',', LONGEST_PHRASE) : NULL;
    char *phrase = cut ? hf_format("ranks %.*s,... (%zu in all)", (int)(cut - ranges), ranges, count)
                       : hf_format("rank%s %s", count > 1 ? "s" : "", ranges);
    free(ranges);
    return phrase;
}

const Hf__Communicator *hf_communicator_of(const struct hf_survey *survey, uint64_t context)
{
    return hf_map_get(&survey->communicators, hf_context_base(context));
}

char *hf_name_communicator(const struct hf_job *job, const struct hf_survey *survey, uint64_t context)
{
    const Hf__Communicator *communicator = hf_communicator_of(survey, context);
    if (!communicator && hf_context_base(context) == hf_context_of_world(job->world->first))
        return hf_format("MPI_COMM_WORLD");
    Hf__Communicator__Purpose purpose = communicator ? communicator->purpose : HF__COMMUNICATOR__PURPOSE__PROGRAM;
    const char *kind = purpose == HF__COMMUNICATOR__PURPOSE__WINDOW ? "window "
                       : purpose == HF__COMMUNICATOR__PURPOSE__FILE ? "file "
                                                                    : "communicator ";
    if (!communicator || !*communicator->name)
        return hf_format("%s%" PRIx64, kind, hf_context_base(context));
    return hf_format("%s%.*s", strncmp(communicator->name, "MPI_COMM_", 9) ? kind : "", LONGEST_NAME,
                     communicator->name);
}

uint32_t *hf_runs_expand(struct hf_runs runs, size_t *count)
{
    uint32_t *procs = NULL;
    *count = 0;
    for (size_t run = 0; run < runs.count; run += 2)
        for (uint32_t i = 0; i < runs.values[run + 1]; i++)
            *HF_APPEND(procs, *count) = runs.values[run] + i;
    if (runs.count > 2 && procs)
        qsort(procs, *count, sizeof *procs, compare_numbers);
    return procs;
}
