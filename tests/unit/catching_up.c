/* A daemon that catches up with its neighbours. */
#include "daemon/protocol/broadcast.h"
#include "proto/wire/message.h"
#include "tests/support/unit.h"

enum { OLDEST = 1, HOST = 2, SELF = 3 };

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
    cluster->view = hf_view_first(members, HF_COUNT_OF(members));
    summary_values = summary_pieces = facts_sent = 0;
}

START_TEST(a_long_summary_goes_in_pieces_and_only_missing_facts_follow)
{
    enum { TOPICS = 3000, MISSING = 7 };
    start_daemon();
    for (uint64_t topic = 1; topic <= TOPICS; topic++)
        hf_broadcast_receive(cluster->whole, HOST, HF_MESSAGE(Fact, fact, .topic = topic, .origin = HOST, .number = 1));
    hf_scope_update(cluster->whole);
    ck_assert_uint_eq(summary_values, (size_t)3 * TOPICS);
    ck_assert_uint_gt(summary_pieces, 1);
    for (uint64_t topic = TOPICS; topic > MISSING; topic--) {
        ck_assert_uint_eq(facts_sent, 0);
        uint64_t latest[] = {topic, topic % 2 ? HOST : 0, 1};
        hf_broadcast_receive_summary(
            cluster->whole, OLDEST,
            HF_MESSAGE(Summary, summary, .n_latest = 3, .latest = latest, .continued = topic > MISSING + 1));
    }
    ck_assert_uint_eq(facts_sent, MISSING);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("all");
    tcase_add_test(cases, a_long_summary_goes_in_pieces_and_only_missing_facts_follow);
    return run_cases("catching up", cases);
}
