#include "daemon/coordinator/packing.h"

#include <stdlib.h>

#include "daemon/protocol/membership.h"
#include "daemon/record/launch.h"
#include "proto/base/procs.h"
#include "proto/layout/checkpoint_format.h"

/* The indices of a packed fact's columns. A column is one list of numbers, such as each placement's node, stored as
 * arithmetic progressions. A checkpoint's commit has ENDS, NEEDED, and then a column of nodes for each copy or
 * shard. */
enum { ENDS, NODES, APPS, LAUNCH_COLUMNS, HOSTS = LAUNCH_COLUMNS, SLOTS, MAX_SLOTS, CREATED_COLUMNS };
enum { NEEDED = ENDS + 1, HOLDERS };
enum { FIRST, STEP, COUNT, STRIDE };

#define FACT(NAME) HF__JOB_FACT__BODY_##NAME

static Hf__Launch **launch_in(const Hf__JobFact *fact)
{
    return fact->body_case == FACT(CREATED)    ? &fact->created->launch
           : fact->body_case == FACT(DECISION) ? &fact->decision->launch
                                               : NULL;
}

static Hf__Commit *commit_in(const Hf__JobFact *fact)
{
    return fact->body_case == FACT(JOB_REQUEST) && fact->job_request->body_case == HF__JOB_REQUEST__BODY_COMMIT
               ? fact->job_request->commit
               : NULL;
}

static void append(Hf__JobFact *fact, size_t index, uint32_t value)
{
    if (index == fact->n_columns)
        *HF_APPEND(fact->columns, fact->n_columns) = HF_NEW_MESSAGE(Column, column, );
    Hf__Column *column = fact->columns[index];
    uint32_t *last = column->n_progressions ? (uint32_t *)column->progressions + column->n_progressions - STRIDE : NULL;
    if (last && last[COUNT] == 1)
        last[STEP] = value - last[FIRST];
    if (last && value == last[FIRST] + last[STEP] * last[COUNT]) {
        last[COUNT]++;
        return;
    }
    *HF_APPEND(column->progressions, column->n_progressions) = (int32_t)value;
    *HF_APPEND(column->progressions, column->n_progressions) = 0;
    *HF_APPEND(column->progressions, column->n_progressions) = 1;
}

static void pack_launch(Hf__JobFact *fact, const struct hf_view *view, Hf__Launch **launch)
{
    for (size_t i = 0; i < (*launch)->n_ends; i++) {
        append(fact, ENDS, (*launch)->ends[i]);
        append(fact, NODES, hf_view_serial(view, (*launch)->nodes[i]));
        append(fact, APPS, (*launch)->apps[i]);
    }
    hf_message_free(*launch);
    *launch = NULL;
}

static void pack_hosts(Hf__JobFact *fact, const struct hf_view *view)
{
    Hf__HostList *list = hf_message_decode(&hf__host_list__descriptor, fact->created->hosts);
    for (size_t i = 0; i < list->n_hosts; i++) {
        append(fact, HOSTS, hf_view_serial(view, hf_view_named(view, list->hosts[i]->name)->id));
        append(fact, SLOTS, list->hosts[i]->slots);
        append(fact, MAX_SLOTS, list->hosts[i]->max_slots);
    }
    hf_message_free(list);
    fact->created->hosts.len = 0;
}

/* Packs a checkpoint's commit. If a node that stored checkpoint data has been evicted, it has no serial number any
 * more, and is packed as 0, which means "no node". */
static void pack_commit(Hf__JobFact *fact, const struct hf_view *view, Hf__Commit *commit)
{
    size_t copies = commit->n_holders / commit->n_ends;
    for (size_t run = 0; run < commit->n_ends; run++) {
        append(fact, ENDS, commit->ends[run]);
        append(fact, NEEDED, commit->needed[run]);
        for (size_t k = 0; k < copies; k++)
            append(fact, HOLDERS + k, hf_view_serial(view, commit->holders[run * copies + k]));
    }
    commit->n_ends = commit->n_needed = commit->n_holders = 0;
}

Hf__JobFact *hf_fact_pack(const struct hf_view *view, const Hf__JobFact *fact)
{
    if (!commit_in(fact) && !(launch_in(fact) && *launch_in(fact)))
        return NULL;
    Hf__JobFact *packed = hf_message_copy(fact);
    if (commit_in(packed))
        pack_commit(packed, view, commit_in(packed));
    else
        pack_launch(packed, view, launch_in(packed));
    if (packed->body_case == FACT(CREATED))
        pack_hosts(packed, view);
    return packed;
}

struct reader {
    const uint32_t *at, *end;
    uint32_t taken;
};

static struct reader read_column(const Hf__JobFact *fact, size_t index)
{
    const Hf__Column *column = index < fact->n_columns ? fact->columns[index] : NULL;
    if (!column || !column->n_progressions)
        return (struct reader){0};
    const uint32_t *values = (const uint32_t *)column->progressions;
    return (struct reader){values, values + column->n_progressions / STRIDE * STRIDE, 0};
}

/* Returns the next number of a packed list, or 0 after its end. */
static uint32_t next(struct reader *reader)
{
    if (reader->at == reader->end)
        return 0;
    uint32_t value = reader->at[FIRST] + reader->at[STEP] * reader->taken;
    if (++reader->taken >= reader->at[COUNT])
        *reader = (struct reader){reader->at + STRIDE, reader->end, 0};
    return value;
}

/* How many numbers a packed list holds, or 0 if that is over HF_PROC_LIMIT, which no valid fact needs. */
static size_t length_of(struct reader reader)
{
    uint64_t length = 0;
    for (; reader.at != reader.end; reader.at += STRIDE)
        length += reader.at[COUNT];
    return length <= HF_PROC_LIMIT ? length : 0;
}

/* Looks up a daemon by serial number. Use only the result's id and name. A daemon that left too long ago to be
 * remembered gets a made-up id that no member has. */
static Hf__Member node_with(const struct hf_cluster *cluster, uint32_t serial)
{
    int index = hf_view_index_of_serial(cluster->view, serial);
    if (index != HF_NOT_A_MEMBER)
        return *cluster->view->members[index];
    const Hf__FormerMember *former = hf_membership_former(cluster->membership, serial);
    return former ? (Hf__Member){.id = former->id, .name = former->name}
                  : (Hf__Member){.id = ~(uint64_t)serial, .name = "(unknown)"};
}

static Hf__Launch *unpack_launch(const struct hf_cluster *cluster, const Hf__JobFact *fact)
{
    Hf__Launch *launch = HF_NEW_MESSAGE(Launch, launch, );
    struct reader ends = read_column(fact, ENDS), nodes = read_column(fact, NODES), apps = read_column(fact, APPS);
    for (size_t left = length_of(ends); left; left--) {
        Hf__Member node = node_with(cluster, next(&nodes));
        hf_launch_add(launch, &node, next(&apps), next(&ends) - hf_launch_size(launch));
    }
    return launch;
}

static ProtobufCBinaryData unpack_hosts(const struct hf_cluster *cluster, const Hf__JobFact *fact)
{
    struct reader nodes = read_column(fact, HOSTS), slots = read_column(fact, SLOTS);
    struct reader max_slots = read_column(fact, MAX_SLOTS);
    Hf__HostList *list = HF_MESSAGE(HostList, host_list, .n_hosts = length_of(nodes));
    Hf__Host *hosts = hf_reallocate(NULL, list->n_hosts, sizeof *hosts);
    list->hosts = hf_reallocate(NULL, list->n_hosts, sizeof *list->hosts);
    for (size_t i = 0; i < list->n_hosts; i++) {
        hosts[i] = *HF_MESSAGE(Host, host, .name = node_with(cluster, next(&nodes)).name, .slots = next(&slots),
                               .max_slots = next(&max_slots));
        list->hosts[i] = &hosts[i];
    }
    ProtobufCBinaryData encoded = hf_message_encode(list);
    free(list->hosts);
    free(hosts);
    return encoded;
}

static void unpack_commit(const struct hf_cluster *cluster, const Hf__JobFact *fact, Hf__Commit *commit)
{
    struct reader ends = read_column(fact, ENDS), needed = read_column(fact, NEEDED);
    size_t copies = HF_MIN(fact->n_columns - HOLDERS, HF_HOLDER_LIMIT);
    commit->n_ends = commit->n_needed = length_of(ends);
    commit->n_holders = commit->n_ends * copies;
    commit->ends = hf_reallocate(commit->ends, commit->n_ends, sizeof *commit->ends);
    commit->holders = hf_reallocate(commit->holders, commit->n_holders, sizeof *commit->holders);
    commit->needed = hf_reallocate(commit->needed, commit->n_needed, sizeof *commit->needed);
    for (size_t run = 0; run < commit->n_ends; run++) {
        commit->ends[run] = next(&ends);
        commit->needed[run] = next(&needed);
    }
    for (size_t k = 0; k < copies; k++) {
        struct reader nodes = read_column(fact, HOLDERS + k);
        for (size_t run = 0; run < commit->n_ends; run++) {
            uint32_t serial = next(&nodes);
            commit->holders[run * copies + k] = serial ? node_with(cluster, serial).id : 0;
        }
    }
}

Hf__JobFact *hf_fact_unpack(const struct hf_cluster *cluster, const Hf__JobFact *fact)
{
    if (!fact->n_columns)
        return NULL;
    Hf__JobFact bare = *fact;
    bare.n_columns = 0;
    Hf__JobFact *whole = hf_message_copy(&bare);
    if (commit_in(whole))
        unpack_commit(cluster, fact, commit_in(whole));
    if (launch_in(whole) && !*launch_in(whole))
        *launch_in(whole) = unpack_launch(cluster, fact);
    if (whole->body_case == FACT(CREATED)) {
        free(whole->created->hosts.data);
        whole->created->hosts = unpack_hosts(cluster, fact);
    }
    return whole;
}
