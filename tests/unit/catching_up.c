/* A daemon that catches up with its neighbours, of which some have forgotten more than others. */
#include "daemon/checkpoint/store.h"
#include "daemon/coordinator/job_requests.h"
#include "daemon/coordinator/order.h"
#include "daemon/protocol/broadcast.h"
#include "daemon/record/jobs.h"
#include "proto/wire/message.h"
#include "tests/support/unit.h"

enum { OLDEST = 1, HOST = 2, SELF = 3, JOB = 100 };

static struct hf_cluster *cluster;
static size_t summary_values, summary_pieces, facts_sent;

static void transmit(HF_UNUSED void *context, HF_UNUSED uint64_t to, const Hf__Packet *packet, HF_UNUSED bool repeat)
{
    Hf__NodeMessage *message = hf_message_decode(&hf__node_message__descriptor, packet->node_message);
    facts_sent += message->body_case == HF__NODE_MESSAGE__BODY_FACT;
    if (message->body_case == HF__NODE_MESSAGE__BODY_SUMMARY) {
        summary_values += message->summary->n_latest;
        summary_pieces++;
    }
    hf_message_free(message);
}

static void on_fact(HF_UNUSED void *context, HF_UNUSED const Hf__Fact *fact)
{
}

static void start_daemon(void)
{
    static const struct hf_cluster_actions actions = {.transmit = transmit, .fact = on_fact};
    Hf__Member *members[] = {HF_MESSAGE(Member, member, .id = OLDEST, .name = "a"),
                             HF_MESSAGE(Member, member, .id = HOST, .name = "b"),
                             HF_MESSAGE(Member, member, .id = SELF, .name = "c")};
    cluster = hf_cluster_new(SELF, (struct hf_cluster_settings){3000, 60000}, &actions, NULL);
    cluster->view = hf_view_new(1, members, HF_COUNT_OF(members));
    hf_daemon.loop = uv_default_loop();
    hf_daemon.self = cluster->view->members[2];
    hf_daemon.cluster = cluster;
    summary_values = summary_pieces = facts_sent = 0;
}

START_TEST(a_long_summary_goes_in_pieces_and_only_missing_facts_follow)
{
    enum { TOPICS = 3000, MISSING = 7 };
    start_daemon();
    for (uint64_t topic = 1; topic <= TOPICS; topic++)
        hf_broadcast_receive(cluster, HOST, HF_MESSAGE(Fact, fact, .topic = topic, .origin = HOST, .number = 1));
    hf_broadcast_view_changed(cluster);
    ck_assert_uint_eq(summary_values, (size_t)3 * TOPICS);
    ck_assert_uint_gt(summary_pieces, 1);
    for (uint64_t topic = TOPICS; topic > MISSING; topic--) {
        ck_assert_uint_eq(facts_sent, 0);
        uint64_t latest[] = {topic, topic % 2 ? HOST : 0, 1};
        hf_broadcast_receive_summary(
            cluster, OLDEST,
            HF_MESSAGE(Summary, summary, .n_latest = 3, .latest = latest, .continued = topic > MISSING + 1));
    }
    ck_assert_uint_eq(facts_sent, MISSING);
}
END_TEST

static uint64_t job_id = JOB;

/* The copy has empty strings in place of null ones, as a fact from the network does. */
static void apply(uint64_t origin, const Hf__JobFact *fact)
{
    Hf__JobFact *copy = hf_message_copy(fact);
    hf_jobs_apply(job_id, origin, copy);
    hf_message_free(copy);
}

static struct hf_job *create_job(void)
{
    Hf__App *app = HF_MESSAGE(App, app, .n_argv = 1, .argv = (char *[]){"a"});
    Hf__Placement *placement = HF_MESSAGE(Placement, placement, .node = cluster->view->members[1], .count = 1);
    Hf__Launch *launch =
        HF_MESSAGE(Launch, launch, .n_apps = 1, .apps = &app, .n_placements = 1, .placements = &placement);
    Hf__JobCreated *created = HF_MESSAGE(JobCreated, job_created, .spec = HF_MESSAGE(JobSpec, job_spec, .name = "a"),
                                         .owner = HF_MESSAGE(Owner, owner, ), .launch = launch,
                                         .secret = {HF_SECRET_BYTES, (uint8_t[HF_SECRET_BYTES]){0}});
    job_id++;
    apply(OLDEST, HF_JOB_FACT(CREATED, .created = created));
    return hf_job_find(job_id);
}

/* A commit's id, its decision's number and its version are all the same here. */
static void request(uint64_t version)
{
    Hf__Commit *commit = HF_MESSAGE(Commit, commit, .name = "state", .n_sizes = 1, .sizes = (uint64_t[]){8},
                                    .n_holders = 1, .holders = (uint64_t[]){HOST});
    Hf__JobRequest *message =
        HF_MESSAGE(JobRequest, job_request, .id = version, .n_group = 2, .group = (uint32_t[]){0, 1},
                   .body_case = HF__JOB_REQUEST__BODY_COMMIT, .commit = commit);
    apply(HOST, HF_JOB_FACT(JOB_REQUEST, .job_request = message));
}

static void decide(uint64_t version)
{
    Hf__Answer *answer = HF_MESSAGE(Answer, answer, .job_request = version, .version = version);
    Hf__Decision *decision =
        HF_MESSAGE(Decision, decision, .job_request = version, .number = version, .answer = answer);
    apply(OLDEST, HF_JOB_FACT(DECISION, .decision = decision));
    apply(OLDEST, HF_JOB_FACT(CONFIRMED, .confirmed = version));
}

/* Each of three superseded commits reaches it whole, in part, late, or not at all. */
START_TEST(any_remains_of_forgotten_commits_lead_to_the_same_state)
{
    enum { FIRST = 1, NEWEST = 5, REQUEST = 1, DECISION = 2, LATE_DECISION = 4, BITS = 3 };
    start_daemon();
    for (unsigned remains = 0; remains < 1u << BITS * (NEWEST - FIRST - 1); remains++) {
        struct hf_job *job = create_job();
        for (uint64_t version = FIRST, bits = remains; version <= NEWEST; version++) {
            bool kept = version == FIRST || version == NEWEST;
            if (kept || bits & REQUEST)
                request(version);
            if (kept || bits & DECISION)
                decide(version);
            bits >>= kept ? 0 : BITS;
        }
        for (uint64_t version = FIRST + 1, bits = remains; version < NEWEST; version++, bits >>= BITS)
            if (bits & LATE_DECISION)
                decide(version);
        ck_assert_uint_eq(job->checkpoints->version_count, 1);
        ck_assert_uint_eq(hf_version_newest(job, "state")->number, NEWEST);
        ck_assert_ptr_null(hf_job_requests_decide(job));
        ck_assert(!hf_order_unconfirmed(job));
        for (uint64_t version = FIRST; version <= NEWEST; version++)
            ck_assert(hf_job_request_was_decided(job, version) == (version == FIRST || version == NEWEST));
    }
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("all");
    tcase_add_test(cases, a_long_summary_goes_in_pieces_and_only_missing_facts_follow);
    tcase_add_test(cases, any_remains_of_forgotten_commits_lead_to_the_same_state);
    return run_cases("catching up", cases);
}
