#include "launcher/pmix/server.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "control.pb-c.h"
#include "launcher/pmix/exchange.h"
#include "launcher/pmix/namespace.h"
#include "proto/base/processors.h"
#include "proto/layout/control_block.h"
#include "proto/loop/thread_stacks.h"
#include "proto/wire/socket.h"
#include "proto/wire/version.h"

/* The server exits if the PMIx library seems hung: that is, if the library has not finished notifying the ranks of a
 * lost rank after WEDGED_TURNS poll timeouts of TURN_MS each. Timeouts are counted instead of clock time, because the
 * clock also runs while the whole node is stopped. */
enum { WEDGED_TURNS = 10, TURN_MS = 1000 };

struct hf_server hf_server = {.lock = PTHREAD_MUTEX_INITIALIZER};
static int connection;
static struct hf_buffer from_daemon;
static atomic_uint events_under_way;

void hf_server_send(const Hf__PmixRequest *request)
{
    if (!hf_unix_send_message(connection, request, NULL, 0))
        _exit(0);
}

/* Asks the daemon to abort the job, and frees `reason`. */
static void end_job(int code, char *reason)
{
    hf_server_send(HF_PMIX_REQUEST(ABORT, .abort = HF_MESSAGE(PmixAbort, pmix_abort, .code = code, .reason = reason)));
    free(reason);
}

/* Aborts the job if a local rank died before it connected to this server, since PMIx would wait for that rank in every
 * fence. While no rank has connected, this does nothing, as the program may not use PMIx at all. */
static void end_job_if_one_never_came(void)
{
    bool any_connected = false;
    uint32_t missing = hf_server.size;
    for (uint32_t rank = 0; rank < hf_server.size; rank++) {
        any_connected |= hf_server.ranks[rank].connected;
        if (hf_server_is_local(rank) && hf_server.ranks[rank].lost && !hf_server.ranks[rank].connected)
            missing = rank;
    }
    if (any_connected && missing < hf_server.size)
        end_job(1, hf_format("rank %u was lost before it reached PMIx, which cannot go on without it", missing));
}

static pmix_status_t on_connected(const pmix_proc_t *proc, HF_UNUSED void *object, HF_UNUSED pmix_op_cbfunc_t done,
                                  HF_UNUSED void *data)
{
    pthread_mutex_lock(&hf_server.lock);
    if (proc->rank < hf_server.size)
        hf_server.ranks[proc->rank].connected = true;
    hf_server_send(HF_PMIX_REQUEST(CONNECTED, .connected = proc->rank));
    end_job_if_one_never_came();
    pthread_mutex_unlock(&hf_server.lock);
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_finalized(const pmix_proc_t *proc, HF_UNUSED void *object, HF_UNUSED pmix_op_cbfunc_t done,
                                  HF_UNUSED void *data)
{
    pthread_mutex_lock(&hf_server.lock);
    hf_server_send(HF_PMIX_REQUEST(FINALIZED, .finalized = proc->rank));
    pthread_mutex_unlock(&hf_server.lock);
    return PMIX_OPERATION_SUCCEEDED;
}

/* Handles PMIx_Abort by ending the job. `done` is never called, because the daemon kills the aborting rank along with
 * all the others. */
static pmix_status_t on_abort(const pmix_proc_t *proc, HF_UNUSED void *object, int status, const char *message,
                              HF_UNUSED pmix_proc_t procs[], HF_UNUSED size_t count, HF_UNUSED pmix_op_cbfunc_t done,
                              HF_UNUSED void *data)
{
    bool has_message = message && *message && strcmp(message, "N/A");
    pthread_mutex_lock(&hf_server.lock);
    end_job(status, hf_format("rank %u aborted with code %d%s%.500s", proc->rank, status, has_message ? ": " : "",
                              has_message ? message : ""));
    pthread_mutex_unlock(&hf_server.lock);
    return PMIX_SUCCESS;
}

/* Refuses every job control request. The callback exists only because the PMIx library, which serves clients' requests
 * to clean up files by itself, does so only if the server has a job_control callback. */
static pmix_status_t on_job_control(HF_UNUSED const pmix_proc_t *asker, HF_UNUSED const pmix_proc_t targets[],
                                    HF_UNUSED size_t target_count, HF_UNUSED const pmix_info_t directives[],
                                    HF_UNUSED size_t count, HF_UNUSED pmix_info_cbfunc_t done, HF_UNUSED void *data)
{
    return PMIX_ERR_NOT_SUPPORTED;
}

static void on_event_sent(HF_UNUSED pmix_status_t status, void *info)
{
    pmix_info_t *infos = info;
    free(infos->value.data.proc);
    free(infos);
    events_under_way--;
}

static void announce_loss(uint32_t rank)
{
    pmix_info_t *info = hf_allocate(sizeof *info);
    pmix_proc_t lost = hf_namespace_proc(rank), self = hf_namespace_server();
    PMIx_Info_load(info, PMIX_EVENT_AFFECTED_PROC, &lost, PMIX_PROC);
    events_under_way++;
    if (PMIx_Notify_event(PMIX_ERR_PROC_ABORTED, &self, PMIX_RANGE_LOCAL, info, 1, on_event_sent, info))
        on_event_sent(PMIX_SUCCESS, info);
}

static void on_lost(const Hf__PmixLost *lost)
{
    for (size_t i = 0; i < lost->n_ranks; i++) {
        uint32_t rank = lost->ranks[i];
        if (rank < hf_server.size && !hf_server.ranks[rank].lost) {
            hf_server.ranks[rank].lost = true;
            announce_loss(rank);
        }
    }
    end_job_if_one_never_came();
    hf_exchange_reconsider();
}

static void obey_notices(void)
{
    bool malformed;
    Hf__PmixNotice *notice;
    pthread_mutex_lock(&hf_server.lock);
    while ((notice = hf_message_take(&from_daemon, &hf__pmix_notice__descriptor, &malformed))) {
        if (notice->body_case == HF__PMIX_NOTICE__BODY_NOTE)
            hf_exchange_receive(notice->note);
        else if (notice->body_case == HF__PMIX_NOTICE__BODY_LOST)
            on_lost(notice->lost);
        hf_message_free(notice);
    }
    pthread_mutex_unlock(&hf_server.lock);
    if (malformed)
        _exit(1);
}

/* Connects to the daemon, and gets the job's layout. Returns an error message, or NULL. */
static const char *join_daemon(const struct hf_server_origin *origin)
{
    Hf__RankHello *hello = HF_MESSAGE(RankHello, rank_hello, .job = origin->job, .proc = origin->proc,
                                      .control_block_version = HF_CONTROL_BLOCK_VERSION, .serves_pmix = true);
    Hf__PmixNotice *notice = NULL;
    if ((connection = hf_unix_connect(origin->daemon_socket)) >= 0 &&
        hf_unix_send_message(connection, HF_REQUEST(RANK_HELLO, .rank_hello = hello), NULL, 0))
        notice = hf_unix_receive_message(connection, &hf__pmix_notice__descriptor, &from_daemon, NULL);
    if (!notice || notice->body_case != HF__PMIX_NOTICE__BODY_LAYOUT)
        return notice ? notice->refusal : "the daemon does not answer";
    hf_server.layout = notice->layout;
    for (size_t i = 0, count = 0; i < notice->layout->n_runs; i++, hf_server.size = (uint32_t)count)
        for (uint32_t k = 0; k < notice->layout->runs[i]->count; k++)
            *HF_APPEND(hf_server.ranks, count) = (struct hf_server_rank){.run = notice->layout->runs[i]};
    snprintf(hf_server.name, sizeof hf_server.name, "holdfast-%" PRIx64 "-%u", origin->job, notice->layout->restarts);
    return NULL;
}

/* Undoes the settings that the server inherited from the rank that forked it: signal handling, standard input and
 * output, CPU binding and the limit on open files. */
static void leave_rank(pid_t daemon)
{
    static const int for_ranks[] = {SIGPIPE, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < HF_COUNT_OF(for_ranks); i++)
        signal(for_ranks[i], SIG_IGN);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    close(nothing);
    struct hf_processors processors;
    if (hf_processors_of(daemon, &processors))
        hf_processors_bind_to(&processors);
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static void greet_ranks(int listener, const Hf__PmixEnvironment *environment)
{
    for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd))
        if (hf_unix_own_peer(fd) >= 0)
            hf_unix_send_message(fd, environment, NULL, 0);
}

void hf_server_run(int listener, const struct hf_server_origin *origin)
{
    static pmix_server_module_t module = {.client_connected = on_connected,
                                          .client_finalized = on_finalized,
                                          .abort = on_abort,
                                          .fence_nb = hf_exchange_fence,
                                          .direct_modex = hf_exchange_fetch,
                                          .job_control = on_job_control};
    Hf__PmixEnvironment *environment = HF_MESSAGE(PmixEnvironment, pmix_environment, );
    leave_rank(origin->daemon);
    hf_thread_stacks_bound(NULL);
    if (!(environment->problem = (char *)join_daemon(origin)))
        environment->problem = hf_namespace_start(&module, environment);
    if (environment->problem) {
        poll(&(struct pollfd){listener, POLLIN, 0}, 1, TURN_MS);
        greet_ranks(listener, environment);
        _exit(1);
    }
    for (unsigned idle_turns = 0; idle_turns < WEDGED_TURNS;) {
        obey_notices();
        struct pollfd fds[] = {{connection, POLLIN, 0}, {listener, POLLIN, 0}};
        int ready = poll(fds, HF_COUNT_OF(fds), events_under_way ? TURN_MS : -1);
        idle_turns = events_under_way ? idle_turns + !ready : 0;
        if (fds[0].revents && hf_unix_receive(connection, &from_daemon, NULL) <= 0)
            _exit(0);
        if (fds[1].revents)
            greet_ranks(listener, environment);
    }
    _exit(1);
}
