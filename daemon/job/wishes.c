#include "daemon/job/wishes.h"

#include <stdlib.h>

#include "daemon/checkpoint/checkpoint.h"
#include "daemon/job/board.h"
#include "daemon/job/finalize.h"
#include "daemon/job/names.h"
#include "daemon/job/outcome.h"
#include "daemon/job/restart.h"
#include "daemon/job/slots.h"
#include "daemon/job/succession.h"
#include "daemon/job/world.h"
#include "daemon/protocol/broadcast.h"
#include "proto/crash_point.h"

/* Daemons may see the wishes with one id in different orders. A ruling names the one that it is on. */
struct hf_wishes {
    struct hf_list unanswered;
    struct hf_map ruled_on; /* by id */
    struct hf_map made_here;
};

static struct hf_wishes *wishes_of(struct hf_job *job)
{
    if (!job->wishes) {
        job->wishes = hf_allocate(sizeof *job->wishes);
        hf_list_init(&job->wishes->unanswered);
    }
    return job->wishes;
}

static uint64_t count_ranks(const Hf__Spawn *spawn)
{
    uint64_t ranks = 0;
    for (size_t i = 0; i < spawn->n_apps; i++)
        ranks += spawn->apps[i]->ranks;
    return ranks;
}

static bool is_well_formed(const struct hf_rank *rank, const Hf__Wish *wish)
{
    bool good = wish->proc == rank->proc->id && hf_runs_valid(HF_RUNS_OF(wish), rank->job->proc_count) &&
                hf_runs_contain(HF_RUNS_OF(wish), wish->proc);
    switch (wish->body_case) {
    case HF__WISH__BODY_SPAWN:
        for (size_t i = 0; i < wish->spawn->n_apps; i++)
            good &= wish->spawn->apps[i]->n_argv > 0;
        return good && count_ranks(wish->spawn) && count_ranks(wish->spawn) <= HF_PROC_LIMIT;
    case HF__WISH__BODY_REPAIR:
        for (size_t i = 0; i < wish->repair->n_gone; i++)
            good &= hf_runs_contain(HF_RUNS_OF(wish), wish->repair->gone[i]);
        return good && wish->repair->n_gone;
    case HF__WISH__BODY_COMMIT:
        return good && wish->commit->n_sizes && wish->commit->n_holders % wish->commit->n_sizes == 0;
    default:
        return good && wish->body_case != HF__WISH__BODY__NOT_SET;
    }
}

void hf_wishes_make(struct hf_rank *rank, const Hf__Wish *message)
{
    struct hf_wishes *wishes = wishes_of(rank->job);
    if (!is_well_formed(rank, message)) {
        hf_rank_kill(rank, "it sent its daemon a malformed request");
    } else if (!hf_map_get(&wishes->ruled_on, message->id) && !hf_map_get(&wishes->made_here, message->id)) {
        hf_map_put(&wishes->made_here, message->id, wishes);
        hf_job_publish(rank->job->id, HF_JOB_FACT(WISH, .wish = (Hf__Wish *)message));
        HF_CRASH_POINT("wish.published");
    }
}

void hf_wishes_add(struct hf_job *job, const Hf__Wish *message)
{
    struct hf_wishes *wishes = wishes_of(job);
    if (hf_map_get(&wishes->ruled_on, message->id) || message->proc < job->world->first)
        return;
    struct hf_wish *wish = hf_allocate(sizeof *wish);
    wish->message = hf_message_copy(message);
    hf_list_append(&wishes->unanswered, &wish->link);
}

void hf_wishes_arrived(struct hf_proc *proc, const char *problem)
{
    struct hf_wish *wish = proc->world->wish;
    HF_CRASH_POINT("wish.process_arrived");
    proc->arrived = true;
    if (wish && *problem && !wish->problem)
        wish->problem = hf_format("%s", problem);
}

static bool all_have_arrived(const struct hf_job *job, struct hf_wish *wish)
{
    for (; wish->arrived_count < wish->proc_count; wish->arrived_count++) {
        const struct hf_proc *proc = job->procs[wish->first_proc + wish->arrived_count];
        if (!proc->arrived && !proc->exited && !proc->lost)
            return false;
    }
    return true;
}

static bool is_ripe(const struct hf_job *job, struct hf_wish *wish)
{
    const Hf__Wish *message = wish->message;
    /* The agreement behind a repair may have overtaken its verdicts. */
    for (size_t i = 0; message->body_case == HF__WISH__BODY_REPAIR && i < message->repair->n_gone; i++) {
        const struct hf_proc *proc = job->procs[message->repair->gone[i]];
        if (!proc->lost && !proc->finalized && !proc->retired)
            return false;
    }
    if (message->body_case == HF__WISH__BODY_PUBLISH)
        return hf_succession_is_complete();
    return wish->problem || all_have_arrived(job, wish);
}

static char *rule_on_repair(const struct hf_job *job, const Hf__Repair *repair, Hf__Ruling *ruling)
{
    for (size_t i = 0; i < repair->n_gone; i++) {
        const struct hf_proc *proc = job->procs[repair->gone[i]];
        if (!proc->lost)
            return hf_format("rank %u has finalized MPI, and only the dead are replaced", hf_proc_known_rank(proc));
        if (proc->successor)
            return hf_format("rank %u was already replaced, by the repair of another communicator",
                             hf_proc_known_rank(proc));
    }
    if (!hf_recovery_is_allowed(job, job->procs[repair->gone[0]]))
        return hf_format("the job has reached --max-restarts %u", job->spec->max_restarts);
    return hf_slots_for_repair(job, repair, ruling);
}

static Hf__Ruling *rule_on(const struct hf_job *job, const struct hf_wish *wish)
{
    const Hf__Wish *message = wish->message;
    Hf__Ruling *ruling = HF_NEW_MESSAGE(Ruling, ruling, .wish = message->id, .wisher = message->proc);
    Hf__Answer answer = HF__ANSWER__INIT;
    char *refusal = NULL;
    switch (message->body_case) {
    case HF__WISH__BODY_SPAWN:
        if (!wish->proc_count && !(refusal = hf_slots_for_spawn(job, message->spawn, ruling)))
            return ruling;
        answer.refusal = wish->problem;
        answer.first_proc = wish->first_proc;
        answer.count = (uint32_t)count_ranks(message->spawn);
        answer.context = message->spawn->context;
        break;
    case HF__WISH__BODY_REPAIR:
        refusal = rule_on_repair(job, message->repair, ruling);
        answer.first_proc = job->proc_count;
        break;
    case HF__WISH__BODY_COMMIT:
        refusal = hf_checkpoints_rule(job, message, &answer);
        break;
    case HF__WISH__BODY_GIVE_UP:
        answer = *message->give_up;
        break;
    default:
        refusal = hf_names_refusal(job, message);
    }
    answer.wish = message->id;
    answer.refusal = refusal ? refusal : answer.refusal;
    ruling->answer = hf_message_copy(&answer);
    free(refusal);
    return ruling;
}

Hf__Ruling *hf_wishes_rule(struct hf_job *job)
{
    HF_LIST_EACH (wish, &wishes_of(job)->unanswered, struct hf_wish, link)
        if (is_ripe(job, wish))
            return rule_on(job, wish);
    return NULL;
}

void hf_wishes_note_ruled(struct hf_job *job, const Hf__Ruling *ruling)
{
    HF_LIST_EACH (wish, &wishes_of(job)->unanswered, struct hf_wish, link)
        if (wish->message->id == ruling->wish && ruling->answer && !*ruling->answer->refusal)
            job->being_granted = wish->message;
}

static void discard(struct hf_wish *wish)
{
    hf_list_remove(&wish->link);
    hf_message_free(wish->message);
    free(wish->problem);
    free(wish);
}

/* Finds the wish that a ruling is on, and discards its rivals. */
static struct hf_wish *settle_on(struct hf_wishes *wishes, const Hf__Ruling *ruling)
{
    HF_LIST_EACH (wish, &wishes->unanswered, struct hf_wish, link) {
        if (wish->message->id == ruling->wish && wish->message->proc == ruling->wisher)
            hf_map_put(&wishes->ruled_on, ruling->wish, wish);
        else if (wish->message->id == ruling->wish)
            discard(wish);
    }
    hf_map_remove(&wishes->made_here, ruling->wish);
    return hf_map_get(&wishes->ruled_on, ruling->wish);
}

static void launch(struct hf_job *job, struct hf_wish *wish, const Hf__Ruling *ruling)
{
    const Hf__Wish *message = wish->message;
    wish->first_proc = job->proc_count;
    for (size_t i = 0; i < ruling->n_launches; i++) {
        struct hf_proc *dead = hf_wish_is_spawn(wish) ? NULL : job->procs[message->repair->gone[i]];
        struct hf_world *world =
            hf_world_add(job, ruling->launches[i], dead ? dead->world->apps : message->spawn->apps);
        world->wish = wish;
        if (dead) {
            dead->successor = job->procs[world->first];
            dead->successor->predecessor = dead;
            dead->successor->original = dead->original;
            hf_finalize_await_replacement(dead->successor);
            hf_outcome_replaced(job, dead->successor);
        }
    }
    wish->proc_count = job->proc_count - wish->first_proc;
    if (!hf_wish_is_spawn(wish))
        hf_recovery_count(job, job->procs[message->repair->gone[0]]);
    HF_CRASH_POINT("wish.launching");
    hf_worlds_launch(job, wish->first_proc);
}

void hf_wishes_apply(struct hf_job *job, const Hf__Ruling *ruling)
{
    job->being_granted = NULL;
    struct hf_wish *wish = settle_on(wishes_of(job), ruling);
    Hf__Wish__BodyCase kind = wish->message->body_case;
    if (ruling->n_launches)
        launch(job, wish, ruling);
    if (!ruling->answer)
        return;
    hf_list_remove(&wish->link);
    if (*ruling->answer->refusal && wish->proc_count)
        hf_world_abandon(job, job->procs[wish->first_proc]->world);
    else if (!*ruling->answer->refusal && (kind == HF__WISH__BODY_PUBLISH || kind == HF__WISH__BODY_UNPUBLISH))
        hf_names_apply(job, wish->message);
    else if (!*ruling->answer->refusal && kind == HF__WISH__BODY_COMMIT)
        hf_checkpoints_commit(job, wish->message, ruling->answer->version);
    job->has_new_checkpoint |= !*ruling->answer->refusal && kind == HF__WISH__BODY_COMMIT;
}

void hf_wishes_answer(struct hf_job *job, const Hf__Answer *answer)
{
    const struct hf_wish *wish = hf_map_get(&wishes_of(job)->ruled_on, answer->wish);
    hf_board_post_to_all(job, HF_NOTICE(ANSWER, .answer = (Hf__Answer *)answer), &HF_RUNS_OF(wish->message));
}

bool hf_wishes_were_ruled_on(struct hf_job *job, uint64_t id)
{
    return hf_map_get(&wishes_of(job)->ruled_on, id);
}

void hf_wishes_abridge(struct hf_job *job, uint64_t id)
{
    struct hf_wish *wish = hf_map_get(&job->wishes->ruled_on, id);
    Hf__Wish *whole = wish->message;
    whole->commit->n_sizes = whole->commit->n_holders = whole->commit->metadata.len = 0;
    wish->message = hf_message_copy(whole);
    hf_message_free(whole);
    hf_broadcast_amend(hf_daemon.cluster, job->id, id, HF_JOB_FACT(WISH, .wish = wish->message));
}

void hf_wishes_drop(struct hf_job *job)
{
    HF_LIST_EACH (wish, &wishes_of(job)->unanswered, struct hf_wish, link) {
        if (wish->proc_count)
            hf_list_remove(&wish->link);
        else
            discard(wish);
    }
    hf_map_clear(&job->wishes->made_here);
}

void hf_wishes_free(struct hf_job *job)
{
    hf_wishes_drop(job);
    HF_MAP_EACH (wish, &job->wishes->ruled_on, struct hf_wish)
        discard(wish);
    hf_map_clear(&job->wishes->ruled_on);
    free(job->wishes);
}
