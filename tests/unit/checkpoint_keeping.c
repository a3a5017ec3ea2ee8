/* Carrying a checkpoint's parts between daemons. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/base/daemon.h"
#include "daemon/checkpoint/bulk_send.h"
#include "daemon/net/tls.h"
#include "proto/layout/checkpoint.h"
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
    int listener = hf_tcp_listen_within("127.0.0.1", (struct hf_ports){0}, &port);
    int file = memfd_create("part", 0);
    ck_assert(listener >= 0 && file >= 0 && !ftruncate(file, HF_MIB) && !fcntl(listener, F_SETFL, 0));
    static struct hf_image image = {.references = 1};
    image.draft.paged = (struct hf_paged){HF_PAGE_BYTES, {file, 0}, {{file, 0}}, 1, NULL};
    hf_bulk_send((struct hf_shipment){{{.id = 7}, HF_PAGE_BYTES}, &image, 0, 1, on_failed}, 1, "127.0.0.1", port);
    int connection = accept(listener, NULL, NULL);
    SSL *ssl = hf_tls_open(connection, false);
    ck_assert_int_eq(SSL_read(ssl, &byte, 1), 1);
    SSL_free(ssl);
    close(connection);
    ck_assert(uv_run(hf_daemon.loop, UV_RUN_DEFAULT));
    hf_daemon.cluster = NULL;
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("all");
    tcase_add_test(cases, a_sender_reports_a_part_that_was_written_but_never_taken);
    return run_cases("checkpoint keeping", cases);
}
