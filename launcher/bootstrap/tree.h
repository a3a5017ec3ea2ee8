/* The processes through which one host reaches daemons. With few hosts each is a daemon or its agent. With more, the
 * hosts are split into groups, and a relay on the first host of each starts the others in the same way. */
#pragma once

#include "proto/base/util.h"
#include "tree.pb-c.h"

#define HF_RELAY_OPTION "--internal-relay"
#define HF_TREE_ORDER(CASE, ...)                                                                               \
    HF_MESSAGE(TreeOrder, tree_order, .version = HF_CONTROL_VERSION, .body_case = HF__TREE_ORDER__BODY_##CASE, \
               __VA_ARGS__)

struct hf_tree_listener {
    /* Never called from within hf_tree_obey. */
    void (*news)(const Hf__TreeNews *news);
    /* After the order to end: every process has exited, or has been killed for not doing so. */
    void (*ended)(void);
};

void hf_tree_listen(const struct hf_tree_listener *listener);
void hf_tree_obey(const Hf__TreeOrder *order);

/* For the daemon on this host, which can also be given a descriptor. `fd` may be -1. */
void hf_tree_send_here(uint32_t node, const Hf__Request *request, int fd);

/* Closes the channels, as mpiexec's death would. The daemons go on. `ended` follows the exit of the one here. */
void hf_tree_let_go(void);

/* Serves the orders on standard input. */
_Noreturn void hf_relay_run(void);
