/* Accepts a rank's connection to the daemon, sends the rank signals, and handles its death. */
#include "daemon/ranks/rank.h"

#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/base/proc_fs.h"
#include "daemon/base/resources.h"
#include "daemon/ranks/cgroups.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/data_links.h"
#include "daemon/ranks/death_futex.h"
#include "daemon/ranks/finalize.h"
#include "daemon/ranks/held_ends.h"
#include "daemon/ranks/inspector.h"
#include "daemon/ranks/pmix.h"
#include "daemon/ranks/process.h"
#include "daemon/ranks/ranks.h"
#include "daemon/ranks/requests.h"
#include "daemon/ranks/sequels.h"
#include "daemon/ranks/snapshots.h"
#include "daemon/ranks/votes.h"
#include "daemon/ranks/welcome.h"
#include "daemon/ranks/window.h"
#include "daemon/ranks/wrapped.h"
#include "proto/base/crash_point.h"

static void signal_mpi_process(const struct hf_rank *rank, int number)
{
    if (rank->pidfd >= 0)
        syscall(SYS_pidfd_send_signal, rank->pidfd, number, NULL, 0);
    else if (rank->pid > 0 && !rank->gone)
        kill(rank->pid, number);
}

static bool is_for_group(int number)
{
    return number == SIGKILL || number == SIGSTOP || number == SIGCONT || number == SIGTSTP || number == SIGINT ||
           number == SIGQUIT;
}

void hf_rank_signal(struct hf_rank *rank, int number)
{
    if (rank->pid > 0 && !rank->gone && !is_for_group(number)) {
        signal_mpi_process(rank, number);
        if (rank->child && rank->child != rank->pid && hf_proc_fs_catches(rank->child, number))
            kill(rank->child, number);
        return;
    }
    if (rank->child)
        kill(-rank->child, number);
    if (rank->pid > 0 && (!rank->child || getpgid(rank->pid) != rank->child))
        signal_mpi_process(rank, number);
}

void hf_rank_kill(struct hf_rank *rank, const char *cause)
{
    if (!rank->kill_cause)
        rank->kill_cause = hf_format("%s", cause);
    hf_rank_signal(rank, SIGKILL);
}

void hf_rank_gone(struct hf_rank *rank)
{
    /* First serve the requests that the rank sent before it died. */
    if (rank->stream && !rank->gone)
        hf_stream_drain(rank->stream);
    if (rank->gone)
        return;
    if (rank->pid)
        hf_votes_collect(rank->job, rank->id, hf_mailbox_of(rank));
    hf_wrapped_look(rank);
    hf_cgroup_explain_kill(rank);
    /* If the MPI process was asked to end and died of a signal, signal its wrapper script too. Otherwise the script
     * would go on to its next command. */
    if (rank->asked_to_end && rank->child && hf_wrapped_was_killed(rank))
        kill(-rank->child, rank->asked_to_end);
    if (rank->pid && hf_mailbox_of(rank)->may_exit) {
        hf_finalize_announce(rank);
    } else if (rank->pid || rank->kill_cause) {
        rank->finalized = false;
        /* Kill the process before reporting it as failed, so that the report is true even if the process was still
         * alive. */
        signal_mpi_process(rank, SIGKILL);
        Hf__Cause *cause = HF_MESSAGE(Cause, cause, .text = rank->kill_cause);
        HF_CRASH_POINT("verdict.rank_killed");
        if (!rank->cancelled)
            hf_held_ends_publish(rank->job, HF_JOB_FACT(LOST, HF_GROUP_OF_ONE(rank->id), .lost = cause), false);
    }
    rank->gone = true;
    hf_death_futex_stop(&rank->death_futex);
    hf_data_links_end(rank);
    hf_windows_rank_gone(rank);
    hf_snapshots_rank_gone(rank);
    if (hf_proc_is_singleton(hf_rank_proc(rank)))
        hf_ranks_exited(rank, 0, 0);
}

bool hf_rank_is_alive(struct hf_rank *rank)
{
    if (!rank->gone && hf_mailbox_of(rank)->death_futex & FUTEX_OWNER_DIED)
        hf_rank_gone(rank);
    if (rank->stream)
        hf_stream_drain(rank->stream);
    return !rank->gone && !rank->finalized && !rank->kill_cause;
}

void hf_rank_watch(struct hf_rank *rank, struct hf_proc other)
{
    /* A process in another job need not be watched, since the rank is told whenever any process of a connected job
     * finalizes. */
    if (other.record != rank->job->record)
        return;
    hf_finalize_tell(rank, other);
    if (!other.state->drained)
        hf_procs_add(&rank->watched, other.id);
}

void hf_rank_disconnect(struct hf_rank *rank)
{
    if (rank->stream)
        hf_stream_close(rank->stream);
    rank->stream = NULL;
    hf_inspector_close(rank);
}

static void on_stream_ended(void *owner, const char *problem)
{
    struct hf_rank *rank = owner;
    if (problem == hf_stream_no_memory)
        hf_rank_kill(rank, "its daemon had no memory for its request");
    else if (problem)
        hf_rank_kill(rank, "it sent its daemon a malformed message");
    hf_rank_disconnect(rank);
    hf_rank_gone(rank);
}

static const struct hf_stream_handler handler = {&hf__rank_request__descriptor, hf_rank_serve, on_stream_ended};

/* Takes an MPI program that initializes as a rank whose process has gone. It is a sequel if the rank's wrapper still
 * runs. Otherwise the job ends: a wrapper script may hide an error, and no one would notice that the program's work is
 * missing. */
static void take_latecomer(struct hf_rank *rank, struct hf_stream *stream, pid_t pid)
{
    const struct hf_job *job = rank->job;
    if (hf_record_is_ending(job->record) || job->record->restarting || rank->cancelled || rank->kill_cause ||
        hf_rank_proc(rank).state->lost || (rank->pid && (!rank->finalized || hf_wrapped_was_killed(rank))))
        return;
    if (rank->pid && rank->child && !rank->exited) {
        hf_sequel_begin(rank, stream, pid);
        return;
    }
    char *reason = hf_format("rank %u ended before the MPI program that it had started in the background",
                             hf_proc_known_rank(hf_rank_proc(rank)));
    hf_job_end(job, 1, reason, 0);
    free(reason);
}

const char *hf_rank_connect(struct hf_stream *stream, pid_t pid, const Hf__RankHello *hello)
{
    struct hf_job *job = hf_job_find(hello->job);
    struct hf_rank *rank = hf_rank_find(job, hello->proc);
    if (hello->control_block_version != HF_CONTROL_BLOCK_VERSION)
        return "the library and the daemon are from releases that do not work together";
    if (hello->serves_pmix && rank)
        return hf_pmix_connect(job, stream, pid, hello->starts_sequel);
    if (rank && rank->pid)
        hf_rank_is_alive(rank);
    if (rank && rank->gone)
        take_latecomer(rank, stream, pid);
    if (!rank || rank->exited || rank->gone || !job->control_block ||
        (rank->cancelled && hf_proc_is_adopted(hf_rank_proc(rank))))
        return "this process is not a running rank of its job";
    if (rank->pid)
        return "another process has already initialized MPI as this rank";
    hf_wrapped_follow(rank, pid);
    rank->stream = stream;
    /* `pid` is 0 for a process in another pid namespace. Store -1 then, since 0 means "not connected". */
    rank->pid = pid ? pid : -1;
    rank->pidfd = pid ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    if (rank->pidfd >= 0 && !hf_descriptor_fits(rank->pidfd, HF_FOR_JOBS)) {
        close(rank->pidfd);
        rank->pidfd = -1;
    }
    hf_stream_hand_over(stream, &handler, rank);
    hf_snapshots_greet(rank);
    hf_welcome_send(rank, hello->answers_inquiries ? hf_inspector_open(rank) : -1);
    HF_CRASH_POINT("job.rank_welcomed");
    if (hf_world_is_spawn(hf_rank_proc(rank).world)) {
        hf_job_publish(job, HF_JOB_FACT(ARRIVED, HF_GROUP_OF_ONE(rank->id), .arrived = HF_MESSAGE(Cause, cause, )));
        HF_CRASH_POINT("request.process_arrived");
    }
    if (!job->record->uses_mpi)
        hf_job_publish(job, HF_JOB_FACT(USES_MPI, .uses_mpi = HF_EMPTY));
    return NULL;
}

static void on_death(void *rank)
{
    hf_rank_gone(rank);
}

void hf_rank_watch_death(struct hf_rank *rank)
{
    rank->death_futex = hf_death_futex_watch(&hf_mailbox_of(rank)->death_futex, on_death, rank);
}

void hf_rank_serialize(struct hf_archive *archive, struct hf_rank *rank)
{
    HF_ARCHIVE(archive, rank->id, rank->mailbox, rank->child, rank->exited, rank->cancelled, rank->pid, rank->farewell,
               rank->started, rank->called_finalize, rank->finalized, rank->disconnected, rank->aborted);
    HF_ARCHIVE(archive, rank->gone, rank->asked_to_end, rank->port, rank->kill_cause, rank->undecided,
               rank->last_requested, rank->last_answered, rank->askers, rank->watched, rank->doubted, rank->met);
    HF_ARCHIVE(archive, rank->sought_name, rank->look_ups, rank->snapshot_serial, rank->image_bytes,
               rank->notices_written, rank->held_back);
    HF_ARCHIVE(archive, rank->local_rank, rank->local_size, rank->sequels, rank->has_crashed, rank->has_sent_profile);
    HF_ARCHIVE_RAW(archive, rank->stream_inodes);
    HF_ARCHIVE_FD(archive, rank->pidfd);
    hf_stream_serialize(archive, &rank->stream, hf_daemon.loop, &handler, rank);
    hf_inspector_serialize(archive, rank);
    hf_wrapped_serialize(archive, rank, hf_ranks_exited);
    hf_process_serialize(archive, rank);
    if (hf_archive_resumes(archive) && rank->started && !rank->gone)
        hf_rank_watch_death(rank);
}
