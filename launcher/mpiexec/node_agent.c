#include "launcher/mpiexec/node_agent.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/bootstrap/local_ranks.h"
#include "launcher/bootstrap/tree.h"
#include "launcher/mpiexec/checkpoint_directory.h"
#include "launcher/mpiexec/console.h"
#include "launcher/mpiexec/output.h"
#include "launcher/mpiexec/slurm.h"
#include "proto/layout/key.h"
#include "proto/loop/stream.h"
#include "proto/wire/timeouts.h"
#include "proto/wire/version.h"

static struct hf_options options;
static const Hf__NodeLayout *node_layout;
/* The stream to this node's first rank, which exchanges data with the other nodes for this agent, by allgathers through
 * the launcher. It is NULL after the last exchange. */
static struct hf_stream *first_rank;
static void (*on_exchanged)(const Hf__Exchange *all);
static Hf__Ready *ready;
static Hf__NodeRanks **nodes;
static size_t node_count;
static uv_timer_t deadline;
static uint64_t job;
static int job_status = -1;
static bool leaving;

static void send_request(const Hf__Request *request)
{
    hf_tree_obey(HF_TREE_ORDER(REQUEST, .request = (Hf__Request *)request));
}

/* Makes the node agent exit once its queued output is written. The node's daemon then exits too, though it may first
 * pass on the job's last events. */
static void leave(void)
{
    if (!leaving)
        hf_console_exit(0);
    leaving = true;
}

static void fail(const char *what, const char *why)
{
    if (!leaving)
        hf_console_say("%s on %s: %s", what, node_layout->node_name, why);
    leave();
}

static bool is_first_node(void)
{
    return !node_layout->ranks[0];
}

static void exchange(ProtobufCBinaryData own, void (*then)(const Hf__Exchange *all))
{
    Hf__Exchange *message = HF_MESSAGE(Exchange, exchange, .n_parts = 1, .parts = &own);
    on_exchanged = then;
    if (node_layout->node_count == 1)
        then(message);
    else if (first_rank)
        hf_stream_send(first_rank, message);
}

static void submit(HF_UNUSED const Hf__Exchange *all)
{
    hf_stream_send(first_rank, HF_MESSAGE(Exchange, exchange, .done = true));
    hf_stream_close(first_rank);
    first_rank = NULL;
    if (!is_first_node())
        return;
    options.spec.adopted = true;
    options.spec.binding = HF__BINDING__BINDING_NONE;
    if (!hf_local_ranks_plan(&options.spec, nodes, node_count, node_layout->job_size)) {
        fail("cannot start the job", "the launcher's list of ranks has a gap");
        return;
    }
    for (size_t i = 0; i < options.spec.n_apps; i++)
        hf_slurm_mark_local_variables(options.spec.apps[i]);
    send_request(HF_REQUEST(SUBMIT, .submit = &options.spec));
}

static void found(const Hf__Exchange *all)
{
    Hf__Found *request = HF_MESSAGE(Found, found, );
    for (size_t i = 0; i < all->n_parts; i++) {
        Hf__NodeRanks *node_ranks = *HF_APPEND(nodes, node_count) =
            hf_message_decode(&hf__node_ranks__descriptor, all->parts[i]);
        if (node_ranks && node_ranks->member)
            *HF_APPEND(request->members, request->n_members) = node_ranks->member;
    }
    if (request->n_members != node_layout->node_count)
        fail("cannot start the job", "another node's address is garbled");
    else if (node_layout->node_count == 1)
        submit(NULL);
    else
        send_request(HF_REQUEST(FOUND, .found = request));
    free(request->members);
}

static void on_ready(const Hf__Ready *reply)
{
    ready = hf_message_copy(reply);
    ProtobufCBinaryData own = hf_message_encode(HF_MESSAGE(NodeRanks, node_ranks, .member = ready->member,
                                                           .n_ranks = node_layout->n_ranks, .ranks = hf_local_ranks()));
    exchange(own, found);
    free(own.data);
}

static void start_daemon(const Hf__Exchange *keys)
{
    Hf__Setup setup = hf_options_setup(&options);
    setup.key = keys->parts[0];
    setup.reach = node_layout->node_count == 1 ? HF__SETUP__REACH__ALONE : HF__SETUP__REACH__NETWORK;
    Hf__Target *target = HF_MESSAGE(Target, target, .node = 1, .name = node_layout->node_name, .local = true);
    hf_tree_obey(HF_TREE_ORDER(
        START, .start = HF_MESSAGE(TreeStart, tree_start, .n_targets = 1, .targets = &target, .setup = &setup)));
}

static void on_complete(void)
{
    uv_timer_stop(&deadline);
    if (options.spec.policy == HF__POLICY__POLICY_ROLLBACK) {
        fail("cannot use the rollback policy", "only a job that Holdfast's mpiexec starts has snapshots");
        return;
    }
    for (size_t i = 0; i < node_layout->n_ranks; i++) {
        if (options.spec.policy == HF__POLICY__POLICY_RESTART && !hf_local_ranks()[i]->has_stand_in) {
            fail("cannot use the restart policy", "a process had threads before it loaded the MPI library");
            return;
        }
    }
    hf_local_ranks_share_processors();
    /* Agree on the cluster's key: every node contributes a random key to an allgather, and all use the first node's. */
    uint8_t key[HF_KEY_BYTES];
    hf_random_bytes(key, sizeof key);
    exchange((ProtobufCBinaryData){sizeof key, key}, start_daemon);
}

static void on_ranks_overdue(HF_UNUSED uv_timer_t *timer)
{
    size_t at = 0;
    while (hf_local_ranks()[at])
        at++;
    char *why = hf_format("rank %u did not reach MPI_Init within %d s", node_layout->ranks[at], HF_LOCAL_RANKS_LIMIT_S);
    fail("cannot start the job", why);
    free(why);
}

static void on_rank_ended(uint32_t rank, uint32_t code, uint32_t signal_number)
{
    send_request(HF_REQUEST(ADOPTED_EXIT, .adopted_exit = HF_MESSAGE(AdoptedExit, adopted_exit, .proc = rank,
                                                                     .code = code, .signal = signal_number)));
}

static void on_output_written(void *receipt)
{
    send_request(HF_REQUEST(OUTPUT_TAKEN, .output_taken = receipt));
    free(receipt);
}

static void on_output(const Hf__Output *output)
{
    Hf__OutputTaken *receipt =
        HF_MESSAGE(OutputTaken, output_taken, .job = job, .node = output->node, .sequence = output->sequence);
    hf_output_write(output, on_output_written, hf_duplicate(receipt, sizeof *receipt));
}

/* Sends the ranks the job's status, which lets them exit. It must run after all output is written, because the launcher
 * stops reading output once the ranks have exited. */
static void finish(HF_UNUSED void *data)
{
    hf_local_ranks_finish((uint32_t)job_status);
    leave();
}

static void on_reply(const Hf__Reply *reply)
{
    switch (reply->body_case) {
    case HF__REPLY__BODY_READY:
        on_ready(reply->ready);
        break;
    case HF__REPLY__BODY_FOUNDED:
        exchange((ProtobufCBinaryData){1, (uint8_t[]){0}}, submit);
        break;
    case HF__REPLY__BODY_ACCEPTED:
        hf_local_ranks_admit(job = reply->accepted->job, ready->socket);
        break;
    case HF__REPLY__BODY_OUTPUT:
        on_output(reply->output);
        break;
    case HF__REPLY__BODY_EVENT:
        hf_console_say("%s", reply->event->text);
        break;
    case HF__REPLY__BODY_FINISHED:
        job_status = (int)reply->finished->status;
        hf_console_write(STDOUT_FILENO, NULL, 0, finish, NULL);
        break;
    case HF__REPLY__BODY_REFUSAL:
        if (!job)
            fail("cannot start the job", reply->refusal->reason);
        break;
    default:
        break;
    }
}

static void on_news(const Hf__TreeNews *news)
{
    if (news->body_case == HF__TREE_NEWS__BODY_SAID)
        hf_console_write(STDERR_FILENO, news->said.data, news->said.len, NULL, NULL);
    else if (news->body_case == HF__TREE_NEWS__BODY_REPLY && !leaving)
        on_reply(news->reply);
    else if (!job)
        fail("cannot start the daemon", "it ended");
    else if (job_status < 0)
        leave();
}

static void on_exchange(HF_UNUSED void *owner, const void *message)
{
    const Hf__Exchange *all = message;
    if (!leaving && all->n_parts == node_layout->node_count)
        on_exchanged(all);
}

static void on_first_rank_gone(HF_UNUSED void *owner, HF_UNUSED const char *problem)
{
    leave();
}

/* A sequel cannot be run again by itself, so under `restart` and `rollback` its failure is left to the outer job. */
static void inherit(const Hf__Inheritance *inheritance)
{
    const Hf__JobSpec *outer = inheritance->spec;
    Hf__JobSpec *own = &options.spec;
    own->policy = outer->policy == HF__POLICY__POLICY_CONTINUE ? outer->policy : HF__POLICY__POLICY_ABORT;
    own->encrypt = outer->encrypt;
    own->grace_ms = outer->grace_ms;
    own->hang_timeout_ms = outer->hang_timeout_ms;
    own->max_restarts = outer->max_restarts;
    own->checkpoint_directory = outer->checkpoint_directory;
    own->checkpoint_adopt = outer->checkpoint_adopt;
    own->checkpoint_cache = outer->checkpoint_cache;
    own->checkpoint_copies = outer->checkpoint_copies;
    own->checkpoint_data_shards = outer->checkpoint_data_shards;
    own->checkpoint_parity_shards = outer->checkpoint_parity_shards;
    options.first_port = inheritance->first_port;
    options.last_port = inheritance->last_port;
    /* Only a timeout that is not given lets a job under `abort` wait for a silent node. */
    options.node_timeout_ms =
        inheritance->node_timeout_ms == HF_DEFAULT_NODE_TIMEOUT_MS ? 0 : inheritance->node_timeout_ms;
    options.interface_count = 0;
    for (size_t i = 0; i < inheritance->n_addresses; i++)
        *HF_APPEND(options.interfaces, options.interface_count) =
            hf_format("%s/%d", inheritance->addresses[i], strchr(inheritance->addresses[i], ':') ? 128 : 32);
}

static void on_node_layout(HF_UNUSED void *owner, const void *message)
{
    static const struct hf_stream_handler handler = {&hf__exchange__descriptor, on_exchange, on_first_rank_gone};
    static const struct hf_local_ranks_listener listener = {on_complete, on_rank_ended, leave};
    node_layout = hf_message_copy(message);
    if (!node_layout->n_ranks)
        _exit(1);
    if (node_layout->inheritance)
        inherit(node_layout->inheritance);
    else if (is_first_node() && options.spec.checkpoint_directory && *options.spec.checkpoint_directory)
        options.spec.checkpoint_directory = hf_checkpoint_directory_claim(options.spec.checkpoint_directory);
    hf_stream_hand_over(first_rank, &handler, NULL);
    if (!hf_local_ranks_start(node_layout, &listener)) {
        fail("cannot listen for the ranks", strerror(errno));
        return;
    }
    uv_timer_start(&deadline, on_ranks_overdue, HF_LOCAL_RANKS_LIMIT_S * 1000, 0);
    hf_stream_send(first_rank, HF_MESSAGE(Exchange, exchange, ));
}

void hf_node_agent_run(void)
{
    static const struct hf_stream_handler handler = {&hf__node_layout__descriptor, on_node_layout, on_first_rank_gone};
    static const struct hf_tree_listener listener = {on_news, leave};
    /* The signals to ignore. The launcher means them for the ranks, and the node agent must survive them to report the
     * ranks' exits. */
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE};
    hf_options_set_defaults(&options);
    hf_output_prepare(&options.output);
    if (fork())
        _exit(0);
    setsid();
    closefrom(STDERR_FILENO + 1);
    for (size_t i = 0; i < HF_COUNT_OF(numbers); i++)
        signal(numbers[i], SIG_IGN);
    int channel = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    uv_timer_init(uv_default_loop(), &deadline);
    hf_tree_listen(&listener);
    if ((first_rank = hf_stream_open(uv_default_loop(), channel, channel, &handler, NULL)))
        uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    _exit(1);
}
