#include "daemon/ranks/environment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/ranks/control_block.h"
#include "daemon/ranks/reaper.h"
#include "daemon/ranks/undo_log.h"

enum { OWN_VARIABLES = 32 };

void hf_environment_number_ranks(struct hf_job *job, uint32_t first)
{
    bool *is_taken = hf_allocate(job->rank_count + 1);
    uint32_t next = 0, size = 0;
    for (uint32_t i = 0; i < job->rank_count; i++) {
        const struct hf_rank *rank = job->ranks[i];
        bool holds_number = !rank->gone && !rank->exited;
        size += holds_number;
        if (holds_number && rank->id < first)
            is_taken[HF_MIN(rank->local_rank, job->rank_count)] = true;
    }
    for (uint32_t i = 0; i < job->rank_count; i++) {
        if (job->ranks[i]->id < first)
            continue;
        while (next < job->rank_count && is_taken[next])
            next++;
        job->ranks[i]->local_rank = next++;
        job->ranks[i]->local_size = size;
    }
    free(is_taken);
}

static bool sets(const char *setting, const char *name)
{
    return !strncmp(setting, name, strlen(name)) && setting[strlen(name)] == '=';
}

/* Returns the NAME=VALUE to give a rank, which is normally `setting` itself. For a variable that differs between nodes
 * (`local_variables`), a private daemon substitutes the value from its own environment, if there is one. A standing
 * daemon never does, since users must not see its environment. */
static char *localize(const Hf__App *app, char *setting)
{
    for (size_t i = 0; !hf_daemon.is_standing && i < app->n_local_variables; i++)
        for (char **own = environ; sets(setting, app->local_variables[i]) && *own; own++)
            if (sets(*own, app->local_variables[i]))
                return *own;
    return setting;
}

/* Libraries look for their rank under the names that other launchers use. Those that would make an MPI library look for
 * such a launcher's server, such as PMI_FD and PMIX_RANK, are not among these. */
static size_t add_places(char **variables, const struct hf_rank *rank)
{
    enum { RANK, SIZE, LOCAL_RANK, LOCAL_SIZE, KINDS };
    static const char *const names[][KINDS] = {
        {"HOLDFAST_RANK", "HOLDFAST_SIZE", "HOLDFAST_LOCAL_RANK", "HOLDFAST_LOCAL_SIZE"},
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
        {[LOCAL_RANK] = "OMPI_COMM_WORLD_NODE_RANK"},
        {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
        {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"},
    };
    uint32_t values[] = {hf_proc_rank(hf_rank_proc(rank)), hf_proc_world_size(hf_rank_proc(rank)), rank->local_rank,
                         rank->local_size};
    size_t count = 0;
    for (size_t row = 0; row < HF_COUNT_OF(names); row++)
        for (int kind = 0; kind < KINDS; kind++)
            if (names[row][kind])
                variables[count++] = hf_format("%s=%u", names[row][kind], values[kind]);
    return count;
}

char **hf_environment_make(const struct hf_rank *rank, size_t *own_count)
{
    const Hf__App *app = hf_proc_app(hf_rank_proc(rank));
    char **variables = hf_allocate((OWN_VARIABLES + HF_UNDO_VARIABLES + app->n_environment + 1) * sizeof *variables);
    size_t count = 0;
    variables[count++] =
        hf_format(HF_RANK_VARIABLE "=%" PRIx64 ":%u:%s", rank->job->id, rank->id, hf_daemon.socket_path);
    variables[count++] = hf_format("HOLDFAST_JOB=%" PRIx64, rank->job->id);
    count += add_places(variables + count, rank);
    variables[count++] = hf_format("HOLDFAST_NODE=%s", hf_daemon.self->name);
    variables[count++] = hf_format("HOLDFAST_RESTARTS=%u", rank->job->record->restarts);
    variables[count++] = hf_format("%s", hf_reaper_mark());
    *own_count = count += hf_undo_log_variables(rank->job, app, variables + count);
    for (size_t i = 0; i < app->n_environment; i++) {
        bool own = false;
        for (size_t k = 0; k < *own_count; k++)
            own |= !strncmp(app->environment[i], variables[k], strcspn(variables[k], "=") + 1);
        if (!own)
            variables[count++] = localize(app, app->environment[i]);
    }
    return variables;
}
