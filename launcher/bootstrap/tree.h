/* The tree of processes through which mpiexec starts and reaches daemons. With few hosts, each child is a daemon or an
 * agent such as ssh. With more, the hosts are split into groups, and a relay on the first host of each starts the
 * others in the same way. */
#pragma once

#include "proto/base/util.h"
#include "tree.pb-c.h"

#define HF_RELAY_OPTION "--internal-relay"
#define HF_TREE_ORDER(CASE, ...)                                                                               \
    HF_MESSAGE(TreeOrder, tree_order, .version = HF_CONTROL_VERSION, .body_case = HF__TREE_ORDER__BODY_##CASE, \
               __VA_ARGS__)

struct hf_tree_listener {
    /* Reports a daemon's reply, printed text or loss. Never called from within hf_tree_obey. */
    void (*news)(const Hf__TreeNews *news);
    /* After the order to end: every process has exited, or has been killed for not doing so. */
    void (*ended)(void);
};

void hf_tree_listen(const struct hf_tree_listener *listener);
void hf_tree_obey(const Hf__TreeOrder *order);

/* Sends a request to a daemon on this host, and passes it `fd` unless that is -1. */
void hf_tree_send_here(uint32_t node, const Hf__Request *request, int fd);

/* Closes the streams to the children, as mpiexec's death would, and leaves the daemons running. `ended` is called after
 * this host's daemon exits. */
void hf_tree_let_go(void);

/* Runs this process as a relay, which reads TreeOrder messages from standard input. */
_Noreturn void hf_relay_run(void);
