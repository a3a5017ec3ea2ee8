/* A job's record as a state machine, without a daemon around it. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/record/outcome.h"
#include "daemon/record/versions.h"
#include "daemon/record/world.h"
#include "tests/support/unit.h"

enum { JOB = 7, ORIGIN = 1 };

#define RANGE(first, count)             \
    .n_group = 2, .group = (uint32_t[]) \
    {                                   \
        (first), (count)                \
    }

static Hf__Record *record;
static unsigned effects_seen[HF_EFFECT_SURVIVED + 1];
static uint64_t last_request;

static void count_effects(struct hf_effects *effects)
{
    for (struct hf_effect effect; hf_effects_take(effects, &effect); hf_message_free(effect.message))
        effects_seen[effect.kind]++;
}

/* The copy has empty strings in place of null ones, as a fact from the network does. */
static void apply(const Hf__JobFact *fact)
{
    struct hf_effects effects = {0};
    Hf__JobFact *copy = hf_message_copy(fact);
    if (record)
        hf_record_apply(record, ORIGIN, copy, &effects);
    else
        record = hf_record_create(JOB, ORIGIN, copy, &effects);
    hf_record_finish_if_drained(record, 0, &effects);
    count_effects(&effects);
    hf_message_free(copy);
}

static Hf__Launch *launch_on(uint64_t first_node, uint32_t nodes, uint32_t ranks_each)
{
    Hf__Launch *launch = HF_NEW_MESSAGE(Launch, launch, );
    for (uint64_t id = first_node; id < first_node + nodes; id++)
        hf_launch_add(launch, HF_MESSAGE(Member, member, .id = id, .name = "node"), 0, ranks_each);
    return launch;
}

static Hf__App *any_app(void)
{
    static char *argv[] = {"a"};
    static Hf__App app = HF__APP__INIT;
    app.n_argv = app.ranks = 1;
    app.argv = argv;
    return &app;
}

static void create(Hf__Policy policy, uint32_t nodes, uint32_t ranks_each)
{
    Hf__JobSpec *spec = HF_MESSAGE(JobSpec, job_spec, .policy = policy, .max_restarts = 1000, .n_apps = 1,
                                   .apps = (Hf__App *[]){any_app()});
    Hf__Launch *launch = launch_on(1, nodes, ranks_each);
    hf_message_free(record);
    record = NULL;
    memset(effects_seen, 0, sizeof effects_seen);
    apply(HF_JOB_FACT(CREATED, .created = HF_MESSAGE(JobCreated, job_created, .spec = spec, .launch = launch,
                                                     .owner = HF_MESSAGE(Owner, owner, ))));
    apply(HF_JOB_FACT(USES_MPI, .uses_mpi = HF_EMPTY));
    hf_message_free(launch);
}

static void decide(Hf__Decision *decision)
{
    struct hf_procs past = hf_worlds_list_past(record);
    decision->number = record->decisions + 1;
    decision->past_worlds = past.ids;
    decision->n_past_worlds = past.count;
    apply(HF_JOB_FACT(DECISION, .decision = decision));
    apply(HF_JOB_FACT(CONFIRMED, .confirmed = record->decisions));
    hf_procs_clear(&past);
}

static void request(Hf__JobRequest *message)
{
    message->id = ++last_request;
    message->n_group = 2;
    message->group = (uint32_t[]){0, 1};
    apply(HF_JOB_FACT(JOB_REQUEST, .job_request = message));
}

static void end_well(uint32_t first, uint32_t count, uint32_t code)
{
    Hf__Finalized *how = HF_MESSAGE(Finalized, finalized, .waits = true, .idle = true, .for_good = true);
    apply(HF_JOB_FACT(FINALIZED, RANGE(first, count), .finalized = how));
    apply(HF_JOB_FACT(EXITED, RANGE(first, count), .exited = HF_MESSAGE(Exited, exited, .code = code)));
}

static void drain(uint32_t first, uint32_t count)
{
    apply(HF_JOB_FACT(DRAINED, RANGE(first, count), .drained = HF_EMPTY));
}

/* Returns the child's id. */
static uint32_t spawn_on(uint64_t node)
{
    uint32_t child = record->proc_count;
    Hf__Launch *launch = launch_on(node, 1, 1);
    request(HF_MESSAGE(JobRequest, job_request, .body_case = HF__JOB_REQUEST__BODY_SPAWN,
                       .spawn = HF_MESSAGE(Spawn, spawn, .n_apps = 1, .apps = (Hf__App *[]){any_app()})));
    decide(HF_MESSAGE(Decision, decision, .job_request = last_request, .launch = launch));
    decide(HF_MESSAGE(Decision, decision, .job_request = last_request, .answer = HF_MESSAGE(Answer, answer, )));
    hf_message_free(launch);
    return child;
}

static void checkpoint(uint64_t version)
{
    Hf__Commit *commit = HF_MESSAGE(Commit, commit, .name = "a", .n_sizes = 1, .sizes = (uint64_t[]){8}, .n_ends = 1,
                                    .ends = (uint32_t[]){record->world_size}, .n_needed = 1, .needed = (uint32_t[]){1},
                                    .n_holders = 1, .holders = (uint64_t[]){1});
    request(HF_MESSAGE(JobRequest, job_request, .body_case = HF__JOB_REQUEST__BODY_COMMIT, .commit = commit));
    decide(HF_MESSAGE(Decision, decision, .job_request = last_request,
                      .answer = HF_MESSAGE(Answer, answer, .version = version)));
}

static void save_and_load(void)
{
    struct hf_effects effects = {0};
    ProtobufCBinaryData saved = hf_message_encode(record);
    ck_assert_ptr_null(hf_record_load(JOB + 1, saved, &effects));
    hf_message_free(record);
    ck_assert_ptr_nonnull(record = hf_record_load(JOB, saved, &effects));
    count_effects(&effects);
    free(saved.data);
}

START_TEST(a_million_ranks_that_end_alike_share_one_span)
{
    create(HF__POLICY__POLICY_ABORT, 10000, 100);
    for (uint32_t odd = 0; odd < 2; odd++)
        for (uint32_t node = odd; node < 10000; node += 2)
            end_well(node * 100, 100, 0);
    drain(0, 1000000);
    ck_assert(record->finished && record->n_spans == 1 && !hf_outcome_status(record));
    ck_assert_uint_eq(effects_seen[HF_EFFECT_FINISHED], 1);
}
END_TEST

START_TEST(past_spawns_and_checkpoints_take_no_room_but_a_childs_status_stays)
{
    enum { YOUNG = 1000, OLD = 10000 };
    size_t young_bytes = 0;
    create(HF__POLICY__POLICY_ABORT, 2, 1);
    for (uint32_t round = 1; round <= OLD; round++) {
        end_well(spawn_on(1 + round % 2), 1, round == 5 ? 3 : round == 9 ? 4 : 0);
        checkpoint(round);
        young_bytes = round == YOUNG ? hf__record__get_packed_size(record) : young_bytes;
        if (round % 1024 == 0)
            save_and_load();
    }
    ck_assert_uint_le(hf__record__get_packed_size(record), young_bytes * 102 / 100);
    ck_assert(hf_record_proc(record, 2).state->forgotten && hf_version_newest(record, "a")->number == OLD);
    end_well(0, 2, 0);
    drain(0, record->proc_count);
    ck_assert(record->finished);
    ck_assert_uint_eq(hf_outcome_status(record), 3);
}
END_TEST

/* What they left running may still be writing their output. */
START_TEST(children_stay_until_their_idle_node_has_drained)
{
    create(HF__POLICY__POLICY_ABORT, 1, 1);
    uint32_t lone = spawn_on(2);
    end_well(lone, 1, 0);
    for (int i = 0; i < 100; i++)
        end_well(spawn_on(1), 1, 0);
    ck_assert(!hf_record_proc(record, lone).state->forgotten && hf_record_proc(record, lone + 1).state->forgotten);
    drain(lone, 1);
    spawn_on(1);
    ck_assert(hf_record_proc(record, lone).state->forgotten);
}
END_TEST

START_TEST(the_worlds_from_before_a_restart_are_forgotten)
{
    enum { RANKS = 8, RESTARTS = 50 };
    create(HF__POLICY__POLICY_RESTART, 2, RANKS / 2);
    Hf__Launch *launch = launch_on(1, 2, RANKS / 2);
    for (uint32_t first = 0; first < RESTARTS * RANKS; first += RANKS) {
        apply(HF_JOB_FACT(EXITED, RANGE(first, 1), .exited = HF_MESSAGE(Exited, exited, .signal = SIGSEGV)));
        apply(HF_JOB_FACT(EXITED, RANGE(first, RANKS), .exited = HF_MESSAGE(Exited, exited, .cancelled = true)));
        drain(first, RANKS);
        decide(HF_MESSAGE(Decision, decision, .restart = true, .launch = launch));
        ck_assert_uint_eq(record->n_worlds, 2);
    }
    ck_assert(effects_seen[HF_EFFECT_KILL_ALL] == RESTARTS && record->forgotten_lost == RESTARTS - 1);
    end_well(record->world_first, RANKS, 0);
    drain(record->world_first, RANKS);
    ck_assert(record->finished && !hf_outcome_status(record));
    hf_message_free(launch);
}
END_TEST

START_TEST(a_fetched_copy_counts_for_its_rank_alone)
{
    create(HF__POLICY__POLICY_ABORT, 1, 10);
    checkpoint(1);
    for (uint32_t rank = 7; rank > 2; rank -= 3)
        hf_versions_note_fetched(record, 2, HF_MESSAGE(PartNote, part_note, .id = last_request, .rank = rank));
    struct hf_holders holders = {0};
    for (const uint32_t *end = (uint32_t[]){4, 5, 7, 8, 10, 0}; *end; end++) {
        ck_assert(hf_version_holders(record->versions[0], holders.end, &holders) && holders.end == *end);
        ck_assert_uint_eq(holders.count, holders.first == 4 || holders.first == 7 ? 2 : 1);
    }
    ck_assert(!hf_version_holders(record->versions[0], holders.end, &holders));
    free(holders.all);
}
END_TEST

START_TEST(a_set_of_runs_agrees_with_a_bitmap)
{
    unsigned seed = (unsigned)_i;
    struct hf_runs set = {0};
    uint64_t bits = 0;
    for (int round = 0; round < 24; round++) {
        uint32_t first = (uint32_t)rand_r(&seed) % 58, count = 1 + (uint32_t)rand_r(&seed) % 5;
        uint64_t run = (((uint64_t)1 << count) - 1) << first;
        ck_assert_int_eq(hf_runs_cover(set, first, count), (bits & run) == run);
        hf_runs_insert(&set, first, count);
        bits |= run;
        ck_assert_uint_eq(hf_runs_size(set), (unsigned)__builtin_popcountll(bits));
        ck_assert_uint_eq(set.count, (unsigned)__builtin_popcountll(bits ^ bits << 1));
    }
    hf_runs_clear(&set);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("all");
    tcase_add_test(cases, a_million_ranks_that_end_alike_share_one_span);
    tcase_add_test(cases, past_spawns_and_checkpoints_take_no_room_but_a_childs_status_stays);
    tcase_add_test(cases, children_stay_until_their_idle_node_has_drained);
    tcase_add_test(cases, the_worlds_from_before_a_restart_are_forgotten);
    tcase_add_test(cases, a_fetched_copy_counts_for_its_rank_alone);
    tcase_add_loop_test(cases, a_set_of_runs_agrees_with_a_bitmap, 0, 50);
    return run_cases("record", cases);
}
