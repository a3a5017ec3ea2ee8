#include "launcher/mpiexec/session.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/mpiexec/checkpoint_directory.h"
#include "launcher/mpiexec/cluster.h"
#include "launcher/mpiexec/console.h"
#include "launcher/mpiexec/input.h"
#include "launcher/mpiexec/output.h"
#include "launcher/mpiexec/profile.h"
#include "launcher/mpiexec/progress.h"
#include "launcher/mpiexec/snapshots.h"
#include "launcher/mpiexec/standing.h"
#include "launcher/mpiexec/time_limit.h"
#include "proto/base/map.h"
#include "proto/wire/grace.h"
#include "proto/wire/message.h"
#include "proto/wire/timeouts.h"
#include "proto/wire/version.h"

enum {
    /* How long to wait for a daemon's answer before trying the next daemon. A silent one may be frozen or cut off. */
    ATTACH_LIMIT_MS = 2000,
    /* How long mpiexec waits for a cancelled job to end, beyond the job's grace period. The limit is needed because the
     * job cannot end while a network partition pauses it, or while nothing reads its output. */
    CANCEL_LIMIT_MS = 4000,
    /* A signal that repeats within this time counts only once, since `timeout` and `sudo` can deliver one twice. */
    SAME_SIGNAL_MS = 100,
    /* After Ctrl-Z, mpiexec stops itself when the daemon confirms that it has stopped the ranks, or after this long. */
    STOP_LIMIT_MS = 1000,
    PING_MS = 2000,
    /* How long to wait for a standing daemon to restart. */
    RETURN_LIMIT_MS = 5000,
    RETURN_POLL_MS = 50,
};

static Hf__JobSpec *spec;
static struct hf_node *node; /* the private daemon that mpiexec is attached or attaching to */
static uint64_t job;
static bool attached;
static bool following; /* mpiexec lost its standing daemon, and now reads the output as `holdfast logs -f` does */
static bool finishing;
static uint64_t lost_at_ms;
static int cancelled_by;
static bool cancel_taken, killing, suspends;
static uint64_t cancelled_at_ms;
static uint64_t silent_ms, node_timeout_ms, pause_limit_ms;
static uv_timer_t attach_timer, cancel_timer, stop_timer, ping_timer;
static char **events;
static size_t event_count, events_before_attach;

static void send_request(const Hf__Request *request)
{
    if (node)
        hf_node_send(node, request);
    else
        hf_standing_send(request, -1);
}

static void finish(int status)
{
    bool again = finishing;
    finishing = true;
    uv_timer_stop(&attach_timer);
    if (!hf_standing_is_used())
        hf_cluster_exit(status);
    else if (!again)
        hf_console_exit(status);
}

static void send_input(Hf__Input *piece)
{
    piece->job = job;
    send_request(HF_REQUEST(INPUT, .input = piece));
}

static void send_signal(int number, bool cancel)
{
    send_request(HF_REQUEST(SIGNAL, .signal = HF_MESSAGE(Signal, signal, .job = job, .number = (uint32_t)number,
                                                         .cancel = cancel, .timed_out = hf_time_limit_has_passed())));
}

static void send_cancel(void)
{
    send_signal(cancelled_by, true);
    if (killing)
        send_signal(SIGKILL, true);
}

static void send_suspend(void)
{
    Hf__SnapshotWanted *wanted =
        HF_MESSAGE(SnapshotWanted, snapshot_wanted, .purpose = HF__SNAPSHOT_PURPOSE__PURPOSE_SUSPEND);
    send_request(
        HF_REQUEST(SNAPSHOT, .snapshot = HF_MESSAGE(SnapshotRequest, snapshot_request, .job = job, .wanted = wanted)));
}

static void on_suspend_signal(HF_UNUSED uv_signal_t *handle, HF_UNUSED int number)
{
    suspends = true;
    if (attached)
        send_suspend();
}

static void on_cancel_overdue(HF_UNUSED uv_timer_t *timer)
{
    static bool daemons_told;
    if (daemons_told)
        _exit(128 + cancelled_by);
    daemons_told = true;
    finish(128 + cancelled_by);
}

/* Cancels the job with the signal `number`. A second Ctrl-C kills the job without waiting for the grace period. */
static void cancel(int number)
{
    bool is_first = !cancelled_by, insists = (number == SIGINT || number == SIGQUIT) &&
                                             (cancel_taken || hf_now_ms() > cancelled_at_ms + SAME_SIGNAL_MS);
    if (killing || (!is_first && !insists && number != SIGKILL))
        return;
    killing = !is_first || number == SIGKILL;
    cancelled_by = is_first ? number : cancelled_by;
    cancelled_at_ms = hf_now_ms();
    uv_timer_start(&cancel_timer, on_cancel_overdue, (killing ? 0 : hf_grace_ms(spec)) + CANCEL_LIMIT_MS,
                   CANCEL_LIMIT_MS / 2);
    if (attached)
        send_cancel();
    else if (!node && !job)
        finish(128 + number);
}

static void on_input_failed(void)
{
    hf_console_fix_status(1);
    cancel(SIGKILL);
}

static void stop_with_job(HF_UNUSED uv_timer_t *timer)
{
    uv_timer_stop(&stop_timer);
    hf_console_stop();
    uv_update_time(uv_default_loop());
    if (attached && !finishing)
        send_signal(SIGCONT, false);
}

static void on_output_written(void *data)
{
    if (!following)
        send_request(HF_REQUEST(OUTPUT_TAKEN, .output_taken = data));
    free(data);
}

static void on_output(const Hf__Output *output)
{
    Hf__OutputTaken *receipt =
        HF_MESSAGE(OutputTaken, output_taken, .job = job, .node = output->node, .sequence = output->sequence);
    hf_output_write(output, on_output_written, hf_duplicate(receipt, sizeof *receipt));
}

static void on_event(const Hf__Event *event)
{
    const char *text = event->text;
    for (size_t i = 0; i < events_before_attach; i++)
        if (!strcmp(events[i], text))
            return;
    *HF_APPEND(events, event_count) = hf_format("%s", text);
    hf_console_say("%s", text);
    hf_profile_note_event(event);
}

/* Asks the next private daemon to confirm that it has a detached job's record. After the last daemon, prints the job's
 * id and exits. mpiexec must not exit sooner, because a daemon that has no job exits when mpiexec does. */
static void confirm_job_on_next_daemon(HF_UNUSED uv_timer_t *timer)
{
    struct hf_node *next = node ? hf_node_next(node) : NULL;
    if (next) {
        node = next;
        send_request(HF_REQUEST(FIND, .find = HF_MESSAGE(JobId, job_id, .job = job)));
        uv_timer_start(&attach_timer, confirm_job_on_next_daemon, ATTACH_LIMIT_MS, 0);
        return;
    }
    char *line = hf_format("%" PRIx64 "\n", job);
    uv_timer_stop(&attach_timer);
    finishing = true;
    hf_console_write(STDOUT_FILENO, line, strlen(line), NULL, NULL);
    hf_console_exit(0);
    free(line);
}

static void on_accepted(uint64_t id)
{
    bool first = !job;
    if (first)
        hf_time_limit_resume();
    hf_profile_note_start();
    job = id;
    attached = true;
    events_before_attach = event_count;
    uv_timer_stop(&attach_timer);
    if (cancelled_by)
        send_cancel();
    else if (suspends)
        send_suspend();
    if (spec->detach && !cancelled_by)
        confirm_job_on_next_daemon(NULL);
    else if (spec->detach)
        send_request(HF_REQUEST(WAIT, .wait = HF_MESSAGE(JobId, job_id, .job = job)));
    else if (first)
        hf_input_start(spec, send_input, on_input_failed);
    else
        hf_input_resume();
}

static void attach_elsewhere(uv_timer_t *timer);

static void attach_to(struct hf_node *other)
{
    node = other;
    attached = false;
    send_request(HF_REQUEST(ATTACH, .attach = HF_MESSAGE(JobId, job_id, .job = job)));
    uv_timer_start(&attach_timer, attach_elsewhere, ATTACH_LIMIT_MS, 0);
}

static void attach_elsewhere(HF_UNUSED uv_timer_t *timer)
{
    struct hf_node *next = job && node ? hf_node_next(node) : NULL;
    attached = false;
    if (next) {
        attach_to(next);
        return;
    }
    if (job)
        hf_console_say(
            "lost touch with every daemon; if the job went on, its output and status are in holdfast-%" PRIx64 ".log",
            job);
    else
        hf_console_say("the daemon ended before the job started");
    finish(cancelled_by ? 128 + cancelled_by : 1);
}

static void follow(HF_UNUSED uv_timer_t *timer)
{
    if (hf_now_ms() - lost_at_ms > RETURN_LIMIT_MS) {
        hf_console_say("lost touch with this node's daemon; job %" PRIx64 " may go on, and on any other node "
                       "'holdfast logs' and 'holdfast wait' give its output and status",
                       job);
        finish(cancelled_by ? 128 + cancelled_by : 1);
    } else if (hf_standing_reconnect()) {
        send_request(HF_REQUEST(LOGS, .logs = HF_MESSAGE(Logs, logs, .job = job, .follow = true)));
    } else {
        uv_timer_start(&attach_timer, follow, RETURN_POLL_MS, 0);
    }
}

static void on_standing_daemon_lost(void)
{
    if (finishing)
        return;
    if (!job) {
        hf_console_say("the daemon ended before the job started");
        finish(1);
        return;
    }
    if (attached)
        lost_at_ms = hf_now_ms();
    attached = false;
    following = true;
    events_before_attach = event_count;
    uv_timer_start(&attach_timer, follow, RETURN_POLL_MS, 0);
}

static void on_done(void)
{
    cancel_taken = cancelled_by;
    if (uv_is_active((uv_handle_t *)&stop_timer))
        stop_with_job(NULL);
    if (spec->detach && !cancelled_by) {
        confirm_job_on_next_daemon(NULL);
    } else if (following && !attached) {
        attached = true;
        if (cancelled_by)
            send_cancel();
    }
}

static void on_refusal(const char *reason)
{
    if (!job) {
        hf_console_say("%s", reason);
        finish(1);
    } else if (spec->detach && !cancelled_by) {
        send_request(HF_REQUEST(FIND, .find = HF_MESSAGE(JobId, job_id, .job = job)));
    } else if (following && !attached) {
        uv_timer_start(&attach_timer, follow, RETURN_POLL_MS, 0);
    }
}

static void on_reply(const Hf__Reply *reply)
{
    silent_ms = 0;
    if (finishing)
        return;
    switch (reply->body_case) {
    case HF__REPLY__BODY_ACCEPTED:
        on_accepted(reply->accepted->job);
        break;
    case HF__REPLY__BODY_OUTPUT:
        on_output(reply->output);
        break;
    case HF__REPLY__BODY_EVENT:
        on_event(reply->event);
        break;
    case HF__REPLY__BODY_PROGRESS:
        hf_progress_take(reply->progress);
        break;
    case HF__REPLY__BODY_INPUT_TAKEN:
        hf_input_on_taken(reply->input_taken->offset);
        break;
    case HF__REPLY__BODY_QUEUED:
        hf_time_limit_pause();
        if (!job)
            hf_console_say("job %" PRIx64 " is in the queue", reply->queued->job);
        break;
    case HF__REPLY__BODY_RESTARTED:
        hf_profile_note_restart();
        hf_time_limit_resume();
        hf_input_resume();
        break;
    case HF__REPLY__BODY_DETACHED:
        attached = false;
        send_request(HF_REQUEST(ATTACH, .attach = HF_MESSAGE(JobId, job_id, .job = job)));
        break;
    case HF__REPLY__BODY_FINISHED:
        hf_snapshots_clean_up(reply->finished);
        hf_profile_report();
        finish((int)reply->finished->status);
        break;
    case HF__REPLY__BODY_REFUSAL:
        on_refusal(reply->refusal->reason);
        break;
    case HF__REPLY__BODY_DONE:
        on_done();
        break;
    default:
        break;
    }
}

static void on_node_reply(struct hf_node *from, const Hf__Reply *reply)
{
    if (from == node)
        on_reply(reply);
    else if (reply->body_case == HF__REPLY__BODY_DETACHED && job && !spec->detach && !finishing)
        attach_to(from);
}

/* Sends SIGCONT to mpiexec's stopped children, such as this machine's private daemon. If someone has stopped that
 * daemon but not mpiexec, mpiexec would otherwise never learn the job's status. */
static void continue_stopped_children(void)
{
    siginfo_t child;
    while ((child.si_pid = 0, !waitid(P_ALL, 0, &child, WSTOPPED | WNOHANG)) && child.si_pid)
        if (child.si_status == SIGSTOP && !kill(child.si_pid, SIGCONT))
            hf_console_say("its daemon did not answer, so it continued process %d, which had been stopped",
                           child.si_pid);
}

/* Pings the attached daemon, to detect one that is frozen while its connection stays open. Silence is measured in timer
 * ticks instead of by the clock, so that time in which mpiexec itself was stopped does not count. */
static void ping(HF_UNUSED uv_timer_t *timer)
{
    if (!attached || finishing || spec->detach || following)
        return;
    silent_ms += PING_MS;
    if (silent_ms > node_timeout_ms + 2 * PING_MS)
        continue_stopped_children();
    if (silent_ms > node_timeout_ms + 3 * PING_MS + pause_limit_ms) {
        silent_ms = 0;
        attach_elsewhere(NULL);
    } else if (silent_ms == PING_MS) {
        send_request(HF_REQUEST(FIND, .find = HF_MESSAGE(JobId, job_id, .job = job)));
    }
}

static void on_silent(struct hf_node *silent)
{
    if (silent == node && !finishing)
        (spec->detach && job && !cancelled_by ? confirm_job_on_next_daemon : attach_elsewhere)(NULL);
}

static void submit(void)
{
    mode_t mask = umask(0);
    umask(mask);
    spec->file_modes_case = HF__JOB_SPEC__FILE_MODES_UMASK;
    spec->umask = mask;
    spec->shows_progress = isatty(STDERR_FILENO);
    int lock = spec->detach ? hf_checkpoint_directory_lock() : -1;
    if (node)
        hf_node_send_fd(node, HF_REQUEST(SUBMIT, .submit = spec), lock);
    else
        hf_standing_send(HF_REQUEST(SUBMIT, .submit = spec), lock);
}

static void on_formed(struct hf_node *home)
{
    node = home;
    submit();
}

static void on_output_closed(void)
{
    cancel(SIGPIPE);
}

static void on_signal(HF_UNUSED uv_signal_t *handle, int number)
{
    if (number == SIGTSTP && attached && !finishing) {
        send_signal(SIGSTOP, false);
        uv_timer_start(&stop_timer, stop_with_job, STOP_LIMIT_MS, 0);
    } else if (number == SIGTSTP) {
        stop_with_job(NULL);
    } else if (number == SIGCONT && uv_is_active((uv_handle_t *)&stop_timer)) {
        uv_timer_stop(&stop_timer);
        send_signal(SIGCONT, false);
    } else if (number == SIGUSR1 || number == SIGUSR2) {
        if (attached)
            send_signal(number, false);
    } else if (number != SIGCONT) {
        cancel(number);
    }
}

void hf_session_start(struct hf_options *options)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};
    static uv_signal_t handles[HF_COUNT_OF(numbers)], suspend_handle;
    static const struct hf_cluster_listener listener = {on_formed, on_node_reply, on_silent};
    for (size_t i = 0; i < HF_COUNT_OF(numbers); i++) {
        struct sigaction inherited;
        /* If SIGHUP was ignored when mpiexec started, as under nohup, leave it ignored. */
        if (numbers[i] == SIGHUP && !sigaction(SIGHUP, NULL, &inherited) && inherited.sa_handler == SIG_IGN)
            continue;
        uv_signal_init(uv_default_loop(), &handles[i]);
        if (numbers[i] != options->suspend_signal)
            uv_signal_start(&handles[i], on_signal, numbers[i]);
    }
    uv_signal_init(uv_default_loop(), &suspend_handle);
    if (options->suspend_signal)
        uv_signal_start(&suspend_handle, on_suspend_signal, options->suspend_signal);
    uv_timer_init(uv_default_loop(), &attach_timer);
    uv_timer_init(uv_default_loop(), &cancel_timer);
    uv_timer_init(uv_default_loop(), &stop_timer);
    uv_timer_init(uv_default_loop(), &ping_timer);
    uv_timer_start(&ping_timer, ping, PING_MS, PING_MS);
    node_timeout_ms = options->node_timeout_ms ? options->node_timeout_ms : HF_DEFAULT_NODE_TIMEOUT_MS;
    pause_limit_ms = options->pause_limit_ms ? options->pause_limit_ms : HF_DEFAULT_PAUSE_LIMIT_MS;
    hf_console_on_closed(on_output_closed);
    spec = &options->spec;
    if (spec->detach)
        hf_input_take_along(spec);
    if (hf_standing_is_used()) {
        hf_standing_start(on_reply, on_standing_daemon_lost);
        submit();
    } else {
        hf_cluster_start(options, &listener);
    }
}

uint64_t hf_session_job(void)
{
    return job;
}
