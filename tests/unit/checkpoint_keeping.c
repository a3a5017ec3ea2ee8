/* Carrying a checkpoint's parts between daemons, and what their log keeps of it. */
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/base/daemon.h"
#include "daemon/checkpoint/bulk.h"
#include "daemon/net/tls.h"
#include "daemon/protocol/broadcast.h"
#include "proto/layout/checkpoint.h"
#include "proto/wire/message.h"
#include "tests/support/unit.h"

static void on_failed(struct hf_bulk_label label, HF_UNUSED uint64_t node, HF_UNUSED const char *problem)
{
    ck_assert_uint_eq(label.id, 7);
    uv_stop(hf_daemon.loop);
}

/* As a receiver does whose daemon was stopped and continued, which ends a read that has a time limit. */
START_TEST(a_sender_reports_a_part_that_was_written_but_never_taken)
{
    uint16_t port;
    char byte;
    (void)signal(SIGPIPE, SIG_IGN);
    hf_daemon.loop = uv_default_loop();
    hf_daemon.cluster = &(struct hf_cluster){0};
    ck_assert(hf_tls_start((uint8_t[HF_KEY_BYTES]){1}));
    int listener = hf_tcp_listen_within("127.0.0.1", (struct hf_ports){0}, &port), part = hf_part_file_new(0);
    ck_assert(listener >= 0 && part >= 0 && !fcntl(listener, F_SETFL, 0));
    hf_bulk_send((struct hf_bulk_label){.id = 7}, part, 1, "127.0.0.1", port, on_failed);
    int connection = accept(listener, NULL, NULL);
    SSL *ssl = hf_tls_open(connection, false);
    ck_assert_int_eq(SSL_read(ssl, &byte, 1), 1);
    SSL_free(ssl);
    close(connection);
    ck_assert(uv_run(hf_daemon.loop, UV_RUN_DEFAULT));
    hf_daemon.cluster = NULL;
}
END_TEST

static void ignore_fact(HF_UNUSED void *context, HF_UNUSED const Hf__Fact *fact)
{
}

START_TEST(an_amended_commit_takes_no_room_for_its_parts)
{
    enum { TOPIC = 5, HANDLE = 9, RANKS = 1000 };
    static uint64_t holders[RANKS];
    struct hf_cluster *cluster =
        hf_cluster_new(1, (struct hf_cluster_settings){0}, &(struct hf_cluster_actions){.fact = ignore_fact}, NULL);
    Hf__Commit *commit = HF_MESSAGE(Commit, commit, .n_holders = RANKS, .holders = holders);
    Hf__JobFact *body = HF_JOB_FACT(JOB_REQUEST, .job_request = HF_MESSAGE(JobRequest, job_request,
                                                                           .body_case = HF__JOB_REQUEST__BODY_COMMIT,
                                                                           .commit = commit));
    hf_broadcast_receive(cluster, 2,
                         HF_MESSAGE(Fact, fact, .topic = TOPIC, .origin = 2, .number = 1, .handle = HANDLE,
                                    .body_case = HF__FACT__BODY_JOB, .job = body));
    commit->n_holders = 0;
    hf_broadcast_amend(cluster, TOPIC, HANDLE + 1, body);
    ck_assert_uint_gt(hf_broadcast_bytes(cluster, TOPIC), sizeof holders);
    hf_broadcast_amend(cluster, TOPIC, HANDLE, body);
    ck_assert_uint_lt(hf_broadcast_bytes(cluster, TOPIC), 128);
    hf_broadcast_forget(cluster, TOPIC, HANDLE);
    ck_assert_uint_eq(hf_broadcast_bytes(cluster, TOPIC), 0);
    hf_cluster_free(cluster);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("all");
    tcase_add_test(cases, a_sender_reports_a_part_that_was_written_but_never_taken);
    tcase_add_test(cases, an_amended_commit_takes_no_room_for_its_parts);
    return run_cases("checkpoint keeping", cases);
}
