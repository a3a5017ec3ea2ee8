/* A relay: a copy of mpiexec that is an inner node of the tree that starts the daemons. It passes mpiexec's orders down
 * to its children, and passes the daemons' replies, printed text and failures ("news") up to its parent. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "launcher/bootstrap/tree.h"
#include "proto/loop/stream.h"
#include "proto/wire/version.h"

static struct hf_stream *parent;

static void on_order(HF_UNUSED void *owner, const void *message)
{
    const Hf__TreeOrder *order = message;
    if (order->version != HF_CONTROL_VERSION) {
        fprintf(stderr, "mpiexec: this host has version %s of Holdfast, which does not match\n", HF_VERSION);
        _exit(1);
    }
    hf_tree_obey(order);
}

static void on_parent_gone(HF_UNUSED void *owner, HF_UNUSED const char *problem)
{
    hf_stream_close(parent);
    parent = NULL;
    hf_tree_let_go();
}

static void on_news(const Hf__TreeNews *news)
{
    if (parent)
        hf_stream_send(parent, news);
}

static void on_ended(void)
{
    _exit(0);
}

void hf_relay_run(void)
{
    static const struct hf_stream_handler handler = {&hf__tree_order__descriptor, on_order, on_parent_gone};
    static const struct hf_tree_listener listener = {on_news, on_ended};
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    hf_tree_listen(&listener);
    if ((parent = hf_stream_open(uv_default_loop(), STDIN_FILENO, STDOUT_FILENO, &handler, NULL)))
        uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    _exit(1);
}
