#include "libmpi/client/node_agent.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libmpi/base/error.h"
#include "libmpi/base/state.h"
#include "libmpi/client/helper.h"
#include "libmpi/client/launcher.h"
#include "proto/wire/message.h"
#include "proto/wire/socket.h"

/* A constructor priority that runs note_command before bootstrap.c's constructor forks the process. */
#define BEFORE_STAND_IN 200

enum { LONGEST_PAUSE_US = 50 * 1000 };

static const struct hf_launcher *launcher;
static struct hf_launched_process process;
static int connection = -1;
static struct hf_buffer received;
static Hf__App command = HF__APP__INIT;

/* Saves the command line and directory before the program can change them. */
__attribute__((constructor(BEFORE_STAND_IN))) static void note_command(int argc, char **argv)
{
    if (!hf_launcher())
        return;
    for (int i = 0; i < argc && argv[i]; i++)
        *HF_APPEND(command.argv, command.n_argv) = hf_format("%s", argv[i]);
    command.directory = get_current_dir_name();
}

/* The name of the node agent's socket, which the caller frees. */
static char *socket_name(void)
{
    return hf_format("@holdfast.agent.%u.%016" PRIx64, geteuid(), process.node_key);
}

/* Runs allgathers among the nodes on behalf of the node agent (this node's mpiexec), which has no connection of its own
 * to the launcher. Returns when the agent says that it is done. The agent's first message has no data: it says that the
 * agent is listening, and makes this function call `on_listening`. */
static int serve_node_agent(int channel, int (*on_listening)(void))
{
    struct hf_buffer buffer = {0};
    int error = MPI_SUCCESS;
    for (bool done = false; !done && !error;) {
        Hf__Exchange *own = hf_unix_receive_message(channel, &hf__exchange__descriptor, &buffer, NULL), *all = NULL;
        if (!own)
            error = hf_fail(MPI_ERR_OTHER, "this node's daemon did not start");
        else if (!(done = own->done))
            error = own->n_parts ? launcher->exchange(own->parts[0], &all) : on_listening();
        if (all && !error)
            hf_unix_send_message(channel, all, NULL, 0);
        hf_message_free(own);
        hf_message_free(all);
    }
    hf_buffer_clear(&buffer);
    return error;
}

static Hf__Enlistment enlistment = HF__ENLISTMENT__INIT;

static int report_to_node_agent(void)
{
    char *name = socket_name();
    uint64_t deadline_ms = hf_now_ms() + HF_LOCAL_RANKS_LIMIT_S * 1000;
    for (useconds_t pause_us = 500;
         (connection = hf_unix_connect(name)) < 0 && errno == ECONNREFUSED && hf_now_ms() < deadline_ms;)
        usleep(pause_us = HF_MIN(pause_us * 3 / 2, LONGEST_PAUSE_US));
    free(name);
    if (connection < 0)
        return hf_fail(MPI_ERR_OTHER, "the first rank of this node did not reach MPI_Init within %d s",
                       HF_LOCAL_RANKS_LIMIT_S);
    if (hf_unix_own_peer(connection) < 0 || !hf_unix_send_message(connection, &enlistment, NULL, 0))
        return hf_fail(MPI_ERR_OTHER, "cannot report to this node's daemon");
    return MPI_SUCCESS;
}

static int lead_node(void)
{
    Hf__NodeLayout *node_layout = NULL;
    int channel = -1, error = launcher->describe_node(&node_layout);
    node_layout->socket = socket_name();
    if (!error)
        error = hf_helper_start((char *[]){"mpiexec", HF_NODE_AGENT_OPTION, NULL}, false, &channel);
    if (!error) {
        hf_unix_send_message(channel, node_layout, NULL, 0);
        error = serve_node_agent(channel, report_to_node_agent);
    }
    if (channel >= 0)
        close(channel);
    hf_message_free(node_layout);
    return error;
}

static int await_identity(char identity[HF_IDENTITY_BYTES])
{
    Hf__Enlisted *answer = hf_unix_receive_message(connection, &hf__enlisted__descriptor, &received, NULL);
    snprintf(identity, HF_IDENTITY_BYTES, "%s", answer ? answer->identity : "");
    hf_message_free(answer);
    return *identity ? MPI_SUCCESS : hf_fail(MPI_ERR_OTHER, "the job's daemons did not start");
}

int hf_node_agent_register(bool as_stand_in, char identity[HF_IDENTITY_BYTES])
{
    launcher = hf_launcher();
    int error = launcher->open(&process);
    if (!command.n_argv)
        *HF_APPEND(command.argv, command.n_argv) = program_invocation_name;
    enlistment.rank = process.rank;
    enlistment.app = &command;
    enlistment.app_number = process.app_number;
    enlistment.has_stand_in = as_stand_in;
    if (!error)
        error = process.is_first ? lead_node() : report_to_node_agent();
    for (int round = 0; !error && !process.is_first && process.has_other_nodes && round < HF_EXCHANGE_COUNT; round++)
        error = launcher->attend();
    if (!error)
        error = await_identity(identity);
    if (error)
        fprintf(stderr, "holdfast: cannot join the job: %s\n", hf_error_detail());
    launcher->close(error ? "Holdfast could not start" : NULL);
    return error;
}

int hf_node_agent_leave(int code, int signal_number)
{
    Hf__Enlistment *end =
        HF_MESSAGE(Enlistment, enlistment, .ended = true, .code = (uint32_t)code, .signal = (uint32_t)signal_number);
    if (connection < 0)
        return -1;
    /* Read the answer even if the send fails: the agent may have exited at the job's end, after sending the job's
     * status. */
    hf_unix_send_message(connection, end, NULL, 0);
    Hf__Enlisted *answer = hf_unix_receive_message(connection, &hf__enlisted__descriptor, &received, NULL);
    int status = answer ? (int)answer->status : -1;
    hf_message_free(answer);
    return status;
}
