/* Two founders, whose first messages come too soon. No time passes, so nothing here can wait for a tick. */
#include "daemon/protocol/broadcast.h"
#include "daemon/protocol/cluster.h"
#include "proto/wire/message.h"
#include "tests/support/unit.h"

enum { FOUNDERS = 2, MOST_PACKETS = 256, TOPIC = 5 };

static struct hf_cluster *clusters[FOUNDERS];
static struct {
    uint64_t to;
    Hf__Packet *packet;
} wire[MOST_PACKETS];
static size_t sent, arrived;
static int facts_seen;

static void transmit(HF_UNUSED void *context, uint64_t to, const Hf__Packet *packet, HF_UNUSED bool repeat)
{
    ck_assert_uint_lt(sent, MOST_PACKETS);
    wire[sent].to = to;
    wire[sent++].packet = hf_message_copy(packet);
}

static void on_view(HF_UNUSED void *context, HF_UNUSED const struct hf_view *before,
                    HF_UNUSED const struct hf_view *now)
{
}

static void on_standing(HF_UNUSED void *context, HF_UNUSED enum hf_standing standing, HF_UNUSED const char *reason)
{
}

static void on_fact(HF_UNUSED void *context, HF_UNUSED const Hf__Fact *fact)
{
    facts_seen++;
}

static void on_synchronized(HF_UNUSED void *context, HF_UNUSED struct hf_scope *scope)
{
}

static void carry(void)
{
    for (; arrived < sent; arrived++) {
        struct hf_cluster *to = clusters[wire[arrived].to - 1];
        hf_cluster_receive(to, FOUNDERS + 1 - to->self, wire[arrived].packet);
        hf_message_free(wire[arrived].packet);
        hf_cluster_settle(to);
    }
}

START_TEST(the_first_fact_does_not_wait_behind_a_node_message_that_came_too_soon)
{
    static const struct hf_cluster_actions actions = {transmit, on_view, on_standing, on_fact,
                                                      .synchronized = on_synchronized};
    Hf__Member *members[] = {HF_MESSAGE(Member, member, .id = 1, .name = "a"),
                             HF_MESSAGE(Member, member, .id = 2, .name = "b")};
    struct hf_view *view = hf_view_first(members, FOUNDERS);
    for (int i = 0; i < FOUNDERS; i++) {
        clusters[i] = hf_cluster_new(members[i]->id, (struct hf_cluster_settings){3000, 60000}, &actions, NULL);
        hf_cluster_set_time(clusters[i], 1000);
    }
    for (int i = 0; i < FOUNDERS; i++) {
        hf_cluster_found(clusters[i], view);
        hf_cluster_settle(clusters[i]);
    }
    /* The messages so far are dropped, as by a founder that has no view yet. */
    for (size_t i = 0; i < sent; i++)
        wire[i].packet->sequence = 0;
    carry();
    ck_assert(clusters[0]->standing == HF_RUNNING && clusters[1]->standing == HF_RUNNING);
    hf_broadcast_publish(clusters[0]->whole, HF_MESSAGE(Fact, fact, .topic = TOPIC));
    hf_cluster_settle(clusters[0]);
    carry();
    ck_assert_int_eq(facts_seen, FOUNDERS);
    for (int i = 0; i < FOUNDERS; i++)
        hf_cluster_free(clusters[i]);
    hf_view_release(view);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("founding");
    tcase_add_test(cases, the_first_fact_does_not_wait_behind_a_node_message_that_came_too_soon);
    return run_cases("founding", cases);
}
