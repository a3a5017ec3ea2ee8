#include "daemon/job/cores.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct binding {
    cpu_set_t processors;
    int claim; /* a socket whose name tells other jobs that the core is taken, or -1 */
};

struct hf_job_cores {
    struct binding *bindings; /* by seat */
    uint32_t count;
};

/* The lowest processor of the core that `processor` is a thread of. */
static int core_of(int processor)
{
    char path[96];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", processor);
    FILE *file = fopen(path, "re");
    int core = processor;
    if (file && fscanf(file, "%d", &core) != 1)
        core = processor;
    if (file)
        fclose(file);
    return core;
}

/* Groups the processors that this daemon may use by core. */
static cpu_set_t *list_cores(const cpu_set_t *allowed, int **names, size_t *count)
{
    cpu_set_t *cores = NULL;
    size_t name_count = *count = 0;
    for (int processor = 0; processor < CPU_SETSIZE; processor++) {
        if (!CPU_ISSET(processor, allowed))
            continue;
        int name = core_of(processor);
        size_t at = 0;
        while (at < *count && (*names)[at] != name)
            at++;
        if (at == *count) {
            *HF_APPEND(*names, name_count) = name;
            *HF_APPEND(cores, *count) = (cpu_set_t){0};
        }
        CPU_SET(processor, &cores[at]);
    }
    return cores;
}

static int claim(int core)
{
    char name[48];
    snprintf(name, sizeof name, "@holdfast.core.%d", core);
    return hf_unix_listen(name);
}

static bool shares_machine(const struct hf_proc *proc)
{
    return proc->placement->node->machine == hf_daemon.self->machine;
}

/* Gives the machine's ranks consecutive cores from `first` on. Returns whether all of this node's were free. */
static bool bind_from(struct hf_job *job, const cpu_set_t *cores, const int *names, size_t core_count, size_t first)
{
    job->cores = hf_allocate(sizeof *job->cores);
    job->cores->bindings = hf_allocate(job->rank_count * sizeof *job->cores->bindings);
    bool all_free = true;
    for (uint32_t id = job->world->first; id < job->proc_count; first += shares_machine(job->procs[id++])) {
        if (!job->procs[id]->local)
            continue;
        struct binding *binding = &job->cores->bindings[job->cores->count++];
        *binding = (struct binding){cores[first % core_count], claim(names[first % core_count])};
        all_free &= binding->claim >= 0;
    }
    return all_free;
}

bool hf_cores_assign(struct hf_job *job)
{
    cpu_set_t allowed;
    size_t neighbours = 0, core_count;
    for (uint32_t id = job->world->first; id < job->proc_count; id++)
        neighbours += shares_machine(job->procs[id]) && !job->procs[id]->exited && !job->procs[id]->lost;
    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return false;
    bool crowded = neighbours > (size_t)CPU_COUNT(&allowed), forced = job->spec->binding == HF__BINDING__BINDING_CORE;
    bool first_launch = job->proc_count == job->world->first + job->world->size;
    if (job->spec->binding == HF__BINDING__BINDING_NONE || !first_launch || (crowded && !forced))
        return crowded;
    int *names = NULL;
    cpu_set_t *cores = list_cores(&allowed, &names, &core_count);
    for (size_t first = 0; !job->cores && first + neighbours <= core_count; first += neighbours)
        if (!bind_from(job, cores, names, core_count, first))
            hf_cores_release(job);
    /* Other jobs hold the cores, so spinning would only be in their way. */
    crowded |= !job->cores && neighbours <= core_count;
    if (!job->cores && forced)
        bind_from(job, cores, names, core_count, 0);
    free(cores);
    free(names);
    return crowded;
}

const cpu_set_t *hf_cores_of(const struct hf_rank *rank)
{
    const struct hf_job_cores *cores = rank->job->cores;
    const struct hf_proc *proc = rank->proc;
    /* A replacement inherits its core. */
    while (proc->predecessor && proc->predecessor->local)
        proc = proc->predecessor;
    return cores && proc->seat < cores->count ? &cores->bindings[proc->seat].processors : NULL;
}

void hf_cores_release(struct hf_job *job)
{
    if (!job->cores)
        return;
    for (uint32_t seat = 0; seat < job->cores->count; seat++)
        if (job->cores->bindings[seat].claim >= 0)
            close(job->cores->bindings[seat].claim);
    free(job->cores->bindings);
    free(job->cores);
    job->cores = NULL;
}
