#include "daemon/ranks/cores.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/resources.h"
#include "daemon/ranks/binding.h"
#include "daemon/ranks/thread_count.h"

struct binding {
    struct hf_processors processors;
    size_t place;
};

struct hf_job_cores {
    struct binding *bindings; /* indexed by mailbox */
    uint32_t count;
    int *claims; /* one bound abstract socket per processor, as a lock that keeps other jobs off it */
    size_t claim_count;
};

static bool claim(struct hf_job_cores *cores, hwloc_const_cpuset_t processors)
{
    bool all_free = true;
    for (int each = -1; (each = hwloc_bitmap_next(processors, each)) >= 0;) {
        char name[48];
        snprintf(name, sizeof name, "@holdfast.core.%d", each);
        int fd = hf_unix_listen(name);
        if (fd >= 0 && !hf_descriptor_fits(fd, HF_FOR_JOBS)) {
            close(fd);
            fd = -1;
        }
        if (fd >= 0)
            *HF_APPEND(cores->claims, cores->claim_count) = fd;
        all_free &= fd >= 0;
    }
    return all_free;
}

/* Whether the placement's processes run on this physical machine, which several virtual nodes may share. Returns false
 * if their node has been evicted. */
static bool shares_machine(struct hf_placement placement)
{
    const Hf__Member *node = hf_view_member(hf_daemon.cluster->view, placement.node);
    return node && node->machine == hf_daemon.self->machine;
}

/* Assigns consecutive processor sets in `places`, from `first` on, to the job's ranks on this machine. Records and
 * locks only those of this daemon's own ranks. Returns false if another job has locked any of them. */
static bool bind_from(struct hf_job *job, struct hf_places places, size_t first)
{
    job->cores = hf_allocate(sizeof *job->cores);
    job->cores->bindings = hf_allocate(job->rank_count * sizeof *job->cores->bindings);
    struct hf_processors own = {0};
    hf_processors_of(0, &own);
    bool all_free = true;
    HF_EACH_PLACEMENT (placement, job->record, job->record->world_first) {
        for (uint32_t id = placement.first; id < placement.end && shares_machine(placement); id++, first++) {
            if (placement.node != hf_daemon.self->id)
                continue;
            struct binding *binding = &job->cores->bindings[job->cores->count++];
            const struct hf_place *place = &places.all[binding->place = first % places.count];
            /* Use only processors in the daemon's own affinity mask, since hwloc may have been given another machine's
             * topology. A rank that is left with no processors keeps the daemon's mask. */
            for (int each = -1; (each = hwloc_bitmap_next(place->bound, each)) >= 0;)
                if (hf_processors_have(&own, each))
                    hf_processors_add(&binding->processors, each);
            all_free &= claim(job->cores, place->taken);
        }
    }
    return all_free;
}

static void report(const struct hf_job *job, struct hf_places places, const char *why_unbound)
{
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++) {
        const struct hf_place *place = job->cores ? &places.all[job->cores->bindings[mailbox].place] : NULL;
        char *where = place && !hwloc_bitmap_iszero(place->taken) ? hf_place_describe(place) : NULL;
        char *text = hf_format("rank %u on %s is %s%s", hf_proc_rank(hf_rank_proc(job->ranks[mailbox])),
                               hf_daemon.self->name, where ? "bound to " : "not bound", where ? where : why_unbound);
        hf_job_publish(job, HF_JOB_FACT(WARNING, .warning = text));
        free(text);
        free(where);
    }
}

static struct hf_places list_places(const struct hf_job *job, const Hf__Affinity *affinity, bool share)
{
    uint32_t *threads = NULL;
    size_t count = 0;
    HF_EACH_PLACEMENT (placement, job->record, job->record->world_first) {
        if (!shares_machine(placement))
            continue;
        uint32_t of_app = hf_thread_count(hf_proc_app(hf_job_proc(job, placement.first)));
        for (uint32_t id = placement.first; id < placement.end; id++)
            *HF_APPEND(threads, count) = of_app;
    }
    struct hf_places places = count ? hf_places_list(affinity, threads, count, share) : (struct hf_places){0};
    free(threads);
    return places;
}

/* Binds the ranks as a rank file says. Returns whether they must share cores. */
static bool pin(struct hf_job *job, const Hf__Affinity *affinity)
{
    struct hf_places places = {0};
    hwloc_cpuset_t all = hwloc_bitmap_alloc();
    HF_EACH_PLACEMENT (placement, job->record, job->record->world_first) {
        for (uint32_t id = placement.first; id < placement.end && shares_machine(placement); id++) {
            uint32_t rank = id - job->record->world_first;
            struct hf_place *place = HF_APPEND(places.all, places.count);
            *place = hf_place_pinned(affinity->pinnings[rank % affinity->n_pinnings]);
            hwloc_bitmap_or(all, all, place->taken);
            if (placement.node != hf_daemon.self->id || !hwloc_bitmap_iszero(place->taken))
                continue;
            char *text = hf_format("rank %u is not bound, since %s lacks a core that the rank file gives it", rank,
                                   hf_daemon.self->name);
            hf_job_publish(job, HF_JOB_FACT(WARNING, .warning = text));
            free(text);
        }
    }
    bool must_share = (size_t)hwloc_bitmap_weight(all) < places.count;
    bind_from(job, places, 0);
    if (affinity->report)
        report(job, places, "");
    hwloc_bitmap_free(all);
    hf_places_free(places);
    return must_share;
}

bool hf_cores_assign(struct hf_job *job)
{
    const Hf__Affinity *affinity = job->spec->affinity ? job->spec->affinity : HF_MESSAGE(Affinity, affinity, );
    size_t neighbours = 0;
    HF_EACH_PLACEMENT (placement, job->record, job->record->world_first)
        if (shares_machine(placement))
            HF_EACH_RUN (proc, job->record, placement.first, placement.end)
                neighbours += hf_proc_is_running(proc) ? proc.count : 0;
    /* Skip binding if memory has run out: hwloc crashes on a failed allocation, and no rank could start anyway. */
    if (neighbours && !hf_memory_can_take(0))
        return true;
    bool oversubscribed = neighbours > hf_processor_count(), forced = job->spec->binding == HF__BINDING__BINDING_CORE;
    if (job->record->proc_count != job->record->world_first + job->record->world_size)
        return oversubscribed;
    bool wanted = job->spec->binding != HF__BINDING__BINDING_NONE;
    if (wanted && neighbours && affinity->n_pinnings)
        return pin(job, affinity) || oversubscribed;
    struct hf_places places =
        wanted && neighbours && (forced || !oversubscribed) ? list_places(job, affinity, false) : (struct hf_places){0};
    bool fit = places.count && neighbours <= places.count;
    for (size_t first = 0; fit && !job->cores && first + neighbours <= places.count; first += neighbours)
        if (!bind_from(job, places, first))
            hf_cores_release(job);
    /* Ranks whose cores other jobs hold count as oversubscribed too, so that they yield instead of spinning. */
    oversubscribed |= fit && !job->cores;
    if (!job->cores && forced && places.count) {
        hf_places_free(places);
        bind_from(job, places = list_places(job, affinity, true), 0);
    }
    if (affinity->report)
        report(job, places, !wanted ? "" : fit ? ": other jobs hold the cores" : ": there are too few cores");
    hf_places_free(places);
    return oversubscribed;
}

const struct hf_processors *hf_cores_of(const struct hf_rank *rank)
{
    const struct hf_job_cores *cores = rank->job->cores;
    /* A replacement process gets the binding of the process that it replaces, if that ran on this node. */
    for (const Hf__World *world; hf_world_is_repair(world = hf_rank_proc(rank).world);) {
        const struct hf_rank *predecessor =
            hf_rank_find(rank->job, world->request->repair->gone[rank->id - world->first]);
        if (!predecessor)
            break;
        rank = predecessor;
    }
    return cores && rank->mailbox < cores->count ? &cores->bindings[rank->mailbox].processors : NULL;
}

void hf_cores_release(struct hf_job *job)
{
    if (!job->cores)
        return;
    for (size_t i = 0; i < job->cores->claim_count; i++)
        close(job->cores->claims[i]);
    free(job->cores->claims);
    free(job->cores->bindings);
    free(job->cores);
    job->cores = NULL;
}

void hf_cores_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_OPTIONAL (archive, job->cores) {
        struct hf_job_cores *cores = job->cores;
        size_t count = cores->count;
        HF_ARCHIVE_ARRAY (archive, binding, cores->bindings, count) {
            HF_ARCHIVE(archive, binding->place);
            HF_ARCHIVE_RAW(archive, binding->processors.sets);
        }
        cores->count = (uint32_t)count;
        HF_ARCHIVE_ARRAY (archive, fd, cores->claims, cores->claim_count)
            hf_archive_fd(archive, "fd", fd);
    }
}
