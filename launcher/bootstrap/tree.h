/* The tree of processes through which mpiexec starts and reaches daemons. With few hosts, each child of mpiexec is a
 * daemon, or a launch agent such as ssh that runs one. With more, the hosts are split into groups. A relay, which is a
 * copy of mpiexec, then runs on each group's first host and starts the group's daemons in the same way. */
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
    /* Called after an END order, once every child has exited or has been killed for taking too long. */
    void (*ended)(void);
};

void hf_tree_listen(const struct hf_tree_listener *listener);
void hf_tree_obey(const Hf__TreeOrder *order);

/* Sends a request to the daemon `node`, which must be on this host. Also passes the descriptor `fd`, unless it is
 * -1. */
void hf_tree_send_here(uint32_t node, const Hf__Request *request, int fd);

/* Closes the streams to the children, as mpiexec's death would, and leaves the daemons running. The listener's `ended`
 * is called after this host's daemon has exited. */
void hf_tree_let_go(void);

/* Runs this process as a relay, which reads TreeOrder messages from standard input. */
_Noreturn void hf_relay_run(void);
