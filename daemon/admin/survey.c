#include "daemon/admin/survey.h"

#include <stdlib.h>

#include "daemon/admin/admin.h"
#include "daemon/base/background.h"

enum { NODE_PATIENCE_MS = 2000, TREE_PATIENCE_MS = 1500, BYTES_LIMIT = 64 * HF_MIB };

static struct hf_map under_way;

static void finish(void *data)
{
    struct hf_survey *survey = data;
    hf_map_remove(&under_way, survey->number);
    survey->done(survey->data);
}

/* Asks the nodes that have not answered. */
static void ask(struct hf_survey *survey, const struct hf_scope *route)
{
    survey->inquiry->is_routed = route != NULL;
    for (size_t i = 0; i < survey->asked_count; i++) {
        uint64_t node = survey->asked[i];
        if (!hf_map_get(&survey->silent, node))
            continue;
        /* Ask the local node by a function call, not a message: a paused daemon delivers no messages, not even those to
         * itself. */
        if (node == hf_daemon.self->id)
            hf_sampling_start(node, survey->inquiry);
        else if (route)
            hf_scope_route(route, node, HF_NODE_MESSAGE(INQUIRY, .inquiry = survey->inquiry));
        else
            hf_cluster_send(hf_daemon_cluster(), node, HF_NODE_MESSAGE(INQUIRY, .inquiry = survey->inquiry));
    }
}

static void ask_directly(void *data)
{
    struct hf_survey *survey = data;
    ask(survey, NULL);
    hf_timer_start(&survey->timer, survey->awaited_count ? NODE_PATIENCE_MS : 0, finish, survey);
}

struct hf_survey *hf_survey_start(const struct hf_job *job, Hf__Inquiry *inquiry, const struct hf_survey *earlier,
                                  void (*done)(void *data), void *data)
{
    struct hf_survey *survey = hf_allocate(sizeof *survey);
    *survey = (struct hf_survey){.number = hf_random_id(), .job = job->id, .done = done, .data = data};
    hf_background_begin();
    hf_map_put(&under_way, survey->number, survey);
    inquiry->number = survey->number;
    inquiry->job = job->id;
    survey->inquiry = hf_message_copy(inquiry);
    HF_EACH_PLACEMENT (placement, job->record, job->record->finished ? UINT32_MAX : job->record->world_first) {
        uint64_t node = placement.node;
        if (hf_job_proc(job, placement.first).state->node_lost || hf_map_get(&survey->silent, node))
            continue;
        hf_map_put(&survey->silent, node, survey);
        if (!earlier || !hf_map_get(&earlier->silent, node))
            *HF_APPEND(survey->asked, survey->asked_count) = node;
    }
    survey->awaited_count = survey->asked_count;
    if (job->replica->is_large && survey->awaited_count) {
        ask(survey, job->replica->scope);
        hf_timer_start(&survey->timer, TREE_PATIENCE_MS, ask_directly, survey);
    } else {
        ask_directly(survey);
    }
    return survey;
}

static void index_communicator(struct hf_survey *survey, const struct hf_job *job, Hf__Communicator *communicator)
{
    if (!hf_runs_valid(HF_RUNS_OF(communicator), job->record->proc_count))
        return;
    Hf__Communicator *known = hf_map_get(&survey->communicators, communicator->context);
    if (known) {
        known->collectives = communicator->collectives = HF_MAX(known->collectives, communicator->collectives);
        known->revoked = communicator->revoked |= known->revoked;
    }
    if (!known || !*known->name)
        hf_map_put(&survey->communicators, communicator->context, communicator);
}

void hf_survey_receive(uint64_t from, const Hf__Survey *part)
{
    struct hf_survey *survey = hf_map_get(&under_way, part->number);
    const struct hf_job *job = survey ? hf_job_find(survey->job) : NULL;
    if (!job || !hf_map_remove(&survey->silent, from))
        return;
    Hf__Survey wanted = *part;
    survey->bytes += protobuf_c_message_get_packed_size(&part->base);
    if (survey->bytes > BYTES_LIMIT)
        wanted.n_communicators = wanted.n_windows = wanted.n_stacks = 0;
    survey->partial |= part->partial || survey->bytes > BYTES_LIMIT;
    Hf__Survey *kept = *HF_APPEND(survey->parts, survey->part_count) = hf_message_copy(&wanted);
    for (size_t i = 0; i < kept->n_ranks; i++)
        hf_map_put(&survey->ranks, kept->ranks[i]->proc, kept->ranks[i]);
    for (size_t i = 0; i < kept->n_communicators; i++)
        index_communicator(survey, job, kept->communicators[i]);
    if (!--survey->awaited_count)
        hf_timer_start(&survey->timer, 0, finish, survey);
}

void hf_survey_free(struct hf_survey *survey)
{
    if (!survey)
        return;
    hf_map_remove(&under_way, survey->number);
    hf_timer_stop(&survey->timer);
    for (size_t i = 0; i < survey->part_count; i++)
        hf_message_free(survey->parts[i]);
    free(survey->parts);
    free(survey->asked);
    hf_message_free(survey->inquiry);
    hf_map_clear(&survey->ranks);
    hf_map_clear(&survey->communicators);
    hf_map_clear(&survey->silent);
    free(survey);
    hf_background_end();
}
