#include "daemon/admin/naming.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/cli/ranges.h"

enum { LONGEST_PHRASE = 80, LONGEST_NAME = 128 };

char *hf_name_ranges(const struct hf_job *job, const uint32_t *procs, size_t count)
{
    uint32_t *ranks = hf_reallocate(NULL, count, sizeof *ranks), *spawned = hf_reallocate(NULL, count, sizeof *spawned);
    size_t rank_count = 0, spawned_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct hf_proc proc = hf_job_proc(job, procs[i]);
        if (hf_proc_is_spawned(proc))
            spawned[spawned_count++] = proc.id;
        else
            ranks[rank_count++] = hf_proc_known_rank(proc);
    }
    struct hf_buffer text = {0};
    hf_append_ranges(&text, "", ranks, rank_count);
    hf_append_ranges(&text, "p", spawned, spawned_count);
    free(ranks);
    free(spawned);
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
    if (!communicator && hf_context_base(context) == hf_context_of_world(job->record->world_first))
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
