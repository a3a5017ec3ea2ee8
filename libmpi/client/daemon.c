#include "libmpi/client/daemon.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "control.pb-c.h"
#include "libmpi/base/error.h"
#include "libmpi/client/bootstrap.h"
#include "libmpi/client/crash.h"
#include "libmpi/client/death_futex.h"
#include "libmpi/client/launcher.h"
#include "libmpi/client/lease_timer.h"
#include "libmpi/client/messages.h"
#include "libmpi/client/proc_map.h"
#include "libmpi/client/proc_ranges.h"
#include "libmpi/client/renumbering.h"
#include "libmpi/client/singleton.h"
#include "libmpi/client/wrapped.h"
#include "proto/base/crash_point.h"
#include "proto/base/descriptors.h"
#include "proto/wire/version.h"

static int connection = -1;
static bool is_singleton, has_disconnected;
static pid_t adopted_pid; /* this process's pid if another launcher started it, or 0 */
static void (*world_finalized_handler)(void);
/* The daemon's first message, into which `hf_state` points. The pointer is volatile so that the compiler cannot
 * optimize it away, which would make a leak checker report the message. */
static Hf__Notice *volatile welcome_notice;
static Hf__Finalize *finalizing; /* the request that MPI_Finalize waits on, or NULL */

/* Makes stdout line-buffered, so that a rank's last lines before a crash are not lost. */
HF_AT_LOAD static void buffer_output_by_line(void)
{
    if (getenv(HF_RANK_VARIABLE) || hf_bootstrap_applies())
        setvbuf(stdout, NULL, _IOLBF, 0);
}

__attribute__((destructor)) static void end_bootstrap(void)
{
    if (adopted_pid != getpid() || !hf_state.mailbox || !hf_state.mailbox->may_exit)
        return;
    /* Close the connection to the daemon before waiting for the job's end. The progress thread kills this process if
     * the daemon hangs up on an open connection, as it would when the job ends. */
    close(connection);
    hf_bootstrap_end();
}

static struct hf_origin read_origin(const Hf__JobRequest *request, uint32_t first_proc)
{
    if (request && request->body_case == HF__JOB_REQUEST__BODY_SPAWN)
        return (struct hf_origin){HF_STARTED_BY_SPAWN, HF_RUNS_OF(request), .context = request->spawn->context};
    if (request && request->body_case == HF__JOB_REQUEST__BODY_REPAIR)
        return (struct hf_origin){HF_STARTED_BY_REPAIR,
                                  HF_RUNS_OF(request),
                                  .context = request->id,
                                  .replaced = request->repair->gone,
                                  .replaced_count = request->repair->n_gone,
                                  .first_proc = first_proc};
    return (struct hf_origin){.kind = HF_STARTED_WITH_JOB};
}

/* Converts the daemon's reply to this rank's hello into a plain struct, whose pointers point into `message`. */
static const struct hf_welcome *read_welcome(const Hf__Welcome *message)
{
    static struct hf_welcome welcome;
    welcome = (struct hf_welcome){
        .world_first = message->world_first,
        .world_size = message->world_size,
        .app_number = message->app_number,
        .universe_size = message->universe_size,
        .app_ranks = message->app ? message->app->ranks : 0,
        .tolerates_faults = message->policy == HF__POLICY__POLICY_CONTINUE,
        .restores = message->restores,
        .has_logical_nodes = message->has_logical_nodes,
        .encrypts = message->encrypts,
        .profiles = message->profiles,
        .node_name = message->node_name,
        .checkpoint_directory = message->checkpoint_directory,
        .listen_address = message->listen_address,
        .first_port = (uint16_t)message->first_port,
        .last_port = (uint16_t)message->last_port,
        .node_timeout_ms = message->node_timeout_ms,
        .secret = message->secret.data,
        .origin = read_origin(message->origin, message->origin_first),
    };
    return &welcome;
}

static int take_mailbox(Hf__Notice *notice, struct hf_passed_fds *passed)
{
    if (!notice)
        return hf_fail(MPI_ERR_OTHER, "the daemon closed the connection");
    if (notice->body_case != HF__NOTICE__BODY_WELCOME)
        return hf_fail(MPI_ERR_OTHER, "the daemon refused: %s", notice->refusal);
    uint32_t doorbell_count = notice->welcome->doorbell_count, fd_count = HF_FIRST_DOORBELL_FD + doorbell_count;
    if (!doorbell_count || passed->count < fd_count)
        return hf_fail(MPI_ERR_OTHER, "too many open files");
    void *control_block = hf_state.control_block ? hf_state.control_block
                                                 : mmap(NULL, sizeof *hf_state.control_block, PROT_READ | PROT_WRITE,
                                                        MAP_SHARED, passed->fds[0], 0);
    close(passed->fds[0]);
    if (control_block == MAP_FAILED)
        return hf_fail(MPI_ERR_NO_MEM, "cannot map the control block: %m");
    /* Leave the control block out of core dumps: dumping it would allocate all of its untouched pages. */
    madvise(control_block, sizeof *hf_state.control_block, MADV_DONTDUMP);
    hf_state.control_block = control_block;
    hf_state.ring_file = passed->fds[HF_RINGS_FD];
    for (uint32_t i = 0; i < HF_DOORBELLS; i++)
        hf_state.doorbells[i] = passed->fds[HF_FIRST_DOORBELL_FD + i % doorbell_count];
    hf_state.inquiries = passed->count > fd_count ? passed->fds[fd_count] : -1;
    hf_state.welcome = read_welcome(notice->welcome);
    hf_proc_map_start(notice->welcome);
    hf_state.node = hf_node_of(hf_state.proc);
    hf_state.mailbox_index = (uint32_t)hf_mailbox_of(hf_state.proc);
    hf_state.mailbox = &hf_state.control_block->mailboxes[hf_state.mailbox_index];
    hf_state.mailbox->pid = getpid();
    return MPI_SUCCESS;
}

static void renumber(uint32_t shift, uint64_t real_job)
{
    hf_state.is_renumbered = true;
    hf_state.proc_shift = shift;
    hf_state.request_salt = hf_hash_add(real_job, hf_hash_add(shift, 0)) * 2;
}

static void take_numbers(Hf__Welcome *message)
{
    const Hf__JobRequest *origin = message->origin;
    const Hf__Spawn *spawn = origin && origin->body_case == HF__JOB_REQUEST__BODY_SPAWN ? origin->spawn : NULL;
    hf_state.job_number = message->job_number;
    hf_state.request_salt = hf_state.job * 2;
    if (!spawn || !spawn->job)
        return;
    renumber(spawn->proc_shift, hf_state.job);
    hf_state.proc -= spawn->proc_shift;
    hf_state.job = spawn->job;
    hf_state.job_number = spawn->job_number;
    hf_renumber(message, HF_FROM_DAEMON);
}

const char *hf_identity_parse(const char *identity, uint64_t *job, uint32_t *proc)
{
    int socket_at = 0;
    return sscanf(identity, "%" SCNx64 ":%" SCNu32 ":%n", job, proc, &socket_at) == 2 && socket_at
               ? identity + socket_at
               : NULL;
}

/* Sets `welcome_notice` to the daemon's answer, or to NULL if it gives none. */
static int greet(const char *identity, struct hf_passed_fds *passed)
{
    const char *socket_path = hf_identity_parse(identity, &hf_state.job, &hf_state.proc);
    if (!socket_path)
        return hf_fail(MPI_ERR_OTHER, "%s is malformed", HF_RANK_VARIABLE);
    connection = hf_daemon_connect(socket_path);
    Hf__RankHello *hello = HF_MESSAGE(RankHello, rank_hello, .job = hf_state.job, .proc = hf_state.proc,
                                      .control_block_version = HF_CONTROL_BLOCK_VERSION, .answers_inquiries = true);
    if (connection < 0 || !hf_unix_send_message(connection, HF_REQUEST(RANK_HELLO, .rank_hello = hello), NULL, 0))
        return hf_fail(MPI_ERR_OTHER, "cannot reach the daemon at %s: %m", socket_path);
    HF_CRASH_POINT("init.hello_sent");
    welcome_notice = hf_daemon_try_receive(passed);
    return MPI_SUCCESS;
}

/* Joins the job that a wrapper's later MPI programs form. */
static int join_sequel(const char *outer_identity, struct hf_passed_fds *passed)
{
    char identity[HF_IDENTITY_BYTES];
    hf_sequel_is_offered(welcome_notice->sequel, outer_identity);
    hf_message_free(welcome_notice);
    close(connection);
    hf_daemon_reconnect(connection = -1);
    adopted_pid = getpid();
    HF_TRY(hf_bootstrap_start(identity));
    return greet(identity, passed);
}

int hf_daemon_join(void)
{
    char own_identity[HF_IDENTITY_BYTES];
    const char *identity = getenv(HF_RANK_VARIABLE);
    adopted_pid = hf_bootstrap_applies() ? getpid() : 0;
    is_singleton = !identity && !adopted_pid;
    if (!identity) {
        HF_TRY(adopted_pid ? hf_bootstrap_start(own_identity) : hf_singleton_start(own_identity));
        identity = own_identity;
    }
    struct hf_passed_fds passed = {0};
    HF_TRY(greet(identity, &passed));
    if (welcome_notice && welcome_notice->body_case == HF__NOTICE__BODY_SEQUEL)
        HF_TRY(join_sequel(identity, &passed));
    Hf__Notice *notice = welcome_notice;
    if (notice && notice->body_case == HF__NOTICE__BODY_WELCOME)
        take_numbers(notice->welcome);
    HF_TRY(take_mailbox(notice, &passed));
    hf_state.processor_name = hf_format("%s", hf_state.welcome->node_name);
    hf_state.first_node = hf_state.node;
    hf_state.began_oversubscribed = hf_state.control_block->began_oversubscribed;
    if (!hf_state.welcome->restores)
        hf_lease_timer_arm(passed.fds[HF_LEASE_TIMER_FD], passed.fds[HF_LEASE_STOPS_FD]);
    hf_daemon_poll_mailbox();
    hf_crash_reports_start(!is_singleton && !adopted_pid);
    return MPI_SUCCESS;
}

int hf_daemon_connection(void)
{
    return connection;
}

void hf_daemon_renumber_as(uint32_t proc)
{
    renumber(hf_state.proc - proc, hf_state.job);
    hf_state.proc = proc;
    hf_renumber(welcome_notice, HF_FROM_DAEMON);
    read_welcome(welcome_notice->welcome);
}

int hf_daemon_rejoin(int fd, const char *identity)
{
    uint64_t job = 0;
    uint32_t proc = 0;
    hf_identity_parse(identity, &job, &proc);
    renumber(proc - hf_state.proc, job);
    hf_wrapped_restored(identity);
    hf_daemon_reconnect(connection = hf_fd_set_aside(fd));
    hf_daemon_send(HF_RANK_REQUEST(REJOIN, .rejoin = HF_EMPTY));
    struct hf_passed_fds passed = {0};
    Hf__Notice *before = welcome_notice;
    uint32_t universe_size = hf_state.welcome->universe_size;
    welcome_notice = hf_daemon_receive(&passed);
    welcome_notice->welcome->universe_size = universe_size;
    HF_TRY(take_mailbox(welcome_notice, &passed));
    hf_message_free(before);
    hf_lease_timer_arm(passed.fds[HF_LEASE_TIMER_FD], passed.fds[HF_LEASE_STOPS_FD]);
    return MPI_SUCCESS;
}

int hf_daemon_start(uint16_t port)
{
    HF_TRY(hf_death_futex_start(connection));
    HF_CRASH_POINT("init.death_futex_held");
    hf_daemon_send(HF_RANK_REQUEST(STARTED, .started = HF_MESSAGE(Started, started, .port = port)));
    if (has_disconnected)
        hf_daemon_report_disconnected();
    if (finalizing)
        hf_daemon_send(HF_RANK_REQUEST(FINALIZE, .finalize = finalizing));
    return MPI_SUCCESS;
}

void hf_daemon_share_output(void)
{
    static bool shared;
    if (is_singleton && !shared && fcntl(STDOUT_FILENO, F_GETFD) >= 0)
        hf_daemon_send_fd(HF_RANK_REQUEST(SHARE_OUTPUT, .share_output = HF_EMPTY), STDOUT_FILENO);
    shared = true;
}

void hf_daemon_report_disconnected(void)
{
    has_disconnected = true;
    hf_daemon_send(HF_RANK_REQUEST(DISCONNECTED, .disconnected = HF_EMPTY));
}

void hf_daemon_finalize(const struct hf_finalization *how)
{
    Hf__Finalize *finalize = HF_MESSAGE(Finalize, finalize, .waits = how->waits, .idle = how->idle,
                                        .for_good = how->for_good, .farewell = how->farewell, HF_GROUP(how->told));
    hf_daemon_send(HF_RANK_REQUEST(FINALIZE, .finalize = finalize));
    finalizing = how->waits && how->idle ? hf_message_copy(finalize) : NULL;
}

static void on_world_finalized(HF_UNUSED const Hf__Notice *notice)
{
    hf_message_free(finalizing);
    finalizing = NULL;
    world_finalized_handler();
}

void hf_daemon_on_world_finalized(void (*handler)(void))
{
    world_finalized_handler = handler;
    hf_daemon_subscribe(HF__NOTICE__BODY_WORLD_FINALIZED, on_world_finalized);
}

void hf_daemon_abort(int code, const char *reason)
{
    fflush(stdout);
    fflush(stderr);
    if (is_singleton || !hf_state.welcome || hf_state.is_forked_child) {
        fprintf(stderr, "holdfast: %s\n", reason);
        _exit(code && !(code & 0xff) ? 1 : code);
    }
    hf_daemon_send(HF_RANK_REQUEST(ABORT, .abort = HF_MESSAGE(Abort, abort, .code = code, .reason = (char *)reason)));
    /* If another launcher, such as srun, started this process, exit with a nonzero status: that is the only way in
     * which that launcher learns of the abort. */
    if (adopted_pid)
        _exit(code & 0xff ? code : 1);
    /* Wait to be killed: the daemons now kill every rank, including this one. */
    for (;;)
        pause();
}
