/* Takes a snapshot of this process in the progress thread, in the steps that the daemon orders. After a restore, the
 * progress thread resumes in this file, at the step that copied the memory. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libmpi/base/profile.h"
#include "libmpi/checkpoint/mappings.h"
#include "libmpi/checkpoint/part.h"
#include "libmpi/client/daemon.h"
#include "libmpi/client/snapshots.h"
#include "libmpi/client/ulfm.h"
#include "libmpi/gpu/gpu.h"
#include "libmpi/progress/progress.h"
#include "libmpi/progress/progress_thread.h"
#include "libmpi/rma/memory.h"
#include "libmpi/rma/spares.h"
#include "libmpi/snapshot/descriptors.h"
#include "libmpi/snapshot/memory.h"
#include "libmpi/snapshot/process.h"
#include "libmpi/snapshot/snapshot.h"
#include "libmpi/snapshot/threads.h"
#include "libmpi/snapshot/undo_log.h"
#include "libmpi/snapshot/vdso.h"
#include "libmpi/transport/fabric/fabric.h"
#include "proto/layout/checkpoint_format.h"

enum {
    /* A DRAIN step stops waiting for a partly sent or received frame after QUIET_NS without progress. The whole step
     * lasts at most WAVE_NS. */
    QUIET_NS = 500 * 1000,
    WAVE_NS = 500 * 1000 * 1000,
    /* The image's size is chosen while the program still runs and may allocate more. So SLACK_BYTES, and the estimate
     * divided by SLACK_SHARE, are added to the estimated size. */
    SLACK_BYTES = 512 * HF_KIB,
    SLACK_SHARE = 32,
    /* The first COLD_IMAGES images of a given size are stored in newly allocated memory. Each PREPARE step spends up to
     * PREPARE_MS on faulting that memory in. */
    COLD_IMAGES = 2,
    PREPARE_MS = 1000,
};

/* The state of the snapshot that is being taken. A restored process reads it too, so it is static: the progress
 * thread's stack changes while the memory is being copied. */
static struct attempt {
    struct hf_snapshot_order order;
    struct hf_snapshot_call call;
    struct hf_listing listing;
    struct hf_part_label label;
    struct hf_part_room room;
    uint64_t bytes, populated_pages;
    struct hf_window_memory *windows;
    size_t window_count;
    bool shares_memory;
    bool has_gate, has_lock, has_room, has_parked;
} attempt;

static int (*start_transports)(void);
static uint64_t last_id, last_bytes, shortfall, images_of_size;
static struct hf_arrival_note arrival;

static bool put_off(const char *problem)
{
    attempt.listing.may_pass = !*attempt.listing.problem;
    return hf_listing_refuse(&attempt.listing, "%s", problem);
}

static bool list_all(bool is_parked)
{
    struct hf_listing *listing = &attempt.listing;
    hf_listing_reset(listing);
    return hf_memory_list(listing, is_parked ? attempt.windows : NULL, attempt.window_count) &&
           hf_descriptors_list(listing, is_parked ? attempt.order.stream_inodes : NULL) &&
           hf_listing_add_bytes(listing, attempt.call.saved_job.iov_base, attempt.call.saved_job.iov_len,
                                &listing->header->front.job);
}

/* Estimates the image's size, by listing the memory while the program still runs. Returns false if no snapshot can be
 * taken. Problems in the list itself are ignored, since they may be gone once the program has stopped. */
static bool estimate(void)
{
    if (!hf_machine_is_known)
        return hf_listing_refuse(&attempt.listing, "runs on a processor other than x86-64");
    hf_threads_prepare();
    if (hf_gpu_in_use())
        return hf_listing_refuse(&attempt.listing, "uses a GPU");
    if (!hf_listing_open(&attempt.listing))
        return false;
    const char *problem = hf_memory_can_be_listed(&attempt.listing) ? hf_undo_log_prepare(&attempt.call) : NULL;
    if (problem || *attempt.listing.problem)
        return problem && hf_listing_refuse(&attempt.listing, "%s", problem);
    list_all(false);
    attempt.bytes = hf_listing_bytes_needed(&attempt.listing);
    hf_listing_reset(&attempt.listing);
    return true;
}

static bool enter_library(void)
{
    hf_gate_close();
    attempt.has_gate = true;
    const char *problem = hf_threads_await_outside(&attempt.order);
    if (problem || !(attempt.has_lock = hf_lock_try()))
        return put_off(problem ? problem : "is initializing MPI");
    if (hf_state.faults_seen)
        return hf_listing_refuse(&attempt.listing, "has seen a communicator revoked");
    return !hf_state.mailbox->may_exit || put_off("has finalized MPI");
}

static void list_windows(void)
{
    attempt.windows = hf_allocate((hf_windows_all()->count + 1) * sizeof *attempt.windows);
    HF_MAP_EACH (win, hf_windows_all(), struct hf_win) {
        attempt.windows[attempt.window_count++] = (struct hf_window_memory){win, hf_group_runs(win->comm->group)};
        attempt.shares_memory |= win->local_count > 1;
    }
}

static bool borrow_room(void)
{
    HF_MAP_EACH (win, hf_windows_all(), struct hf_win)
        attempt.bytes += win->memory.bytes / win->local_count + 2 * HF_PAGE_BYTES;
    /* Keep the last image's size if it still fits. The daemon then reuses that image's memory, which is much faster
     * than faulting in new memory. */
    uint64_t least = attempt.bytes + shortfall + SLACK_BYTES / 2 + attempt.bytes / SLACK_SHARE / 2;
    uint64_t usual = attempt.bytes + shortfall + SLACK_BYTES + attempt.bytes / SLACK_SHARE;
    if (last_bytes < least || last_bytes > usual + usual / 4) {
        last_bytes = hf_pages_in(usual) * HF_PAGE_BYTES;
        images_of_size = 0;
    }
    attempt.bytes = last_bytes - HF_ONE_REGION_TRAILER_BYTES;
    attempt.label = (struct hf_part_label){HF_SNAPSHOT_NAME, attempt.order.id, attempt.order.part};
    if (last_bytes > HF_PART_BYTES_LIMIT)
        return hf_listing_refuse(&attempt.listing, "has more than 2 TiB of memory");
    int error = hf_part_begin(&attempt.label, last_bytes, &attempt.room);
    if (error == MPI_ERR_PENDING)
        put_off("waits for its last snapshot to be stored");
    else if (error)
        hf_listing_refuse(&attempt.listing, "cannot store its image: %s", hf_error_detail());
    hf_error_forget();
    if (!error)
        hf_part_hold(&attempt.room, true);
    return (attempt.has_room = !error);
}

static void leave_library(void)
{
    if (attempt.has_lock) {
        hf_state.mailbox->sleep = HF_AWAKE;
        hf_progress_thread_yield();
        hf_news = hf_alarm = true;
        hf_lock_give_back();
    }
    if (attempt.has_gate)
        hf_gate_open();
    attempt.has_lock = attempt.has_gate = false;
}

/* Gets the memory for the image from the daemon, and faults it in while the program runs on. Faulting it in during the
 * copy would stop the program for many times as long. */
static bool prepare(struct hf_step_report *report)
{
    if (!attempt.has_room && !(estimate() && enter_library() && borrow_room()))
        return false;
    leave_library();
    report->has_unsent = images_of_size < COLD_IMAGES &&
                         !hf_part_populate(&attempt.room, &attempt.populated_pages, hf_now_ms() + PREPARE_MS);
    return true;
}

/* Receives the messages in flight, and reports the balance of what this process has sent and received. It then sends
 * and receives nothing until the next order, so the sum of all ranks' balances shows whether any is still in flight. */
static bool drain(struct hf_step_report *report)
{
    if (!attempt.has_gate)
        hf_profile_snapshot_begins();
    if (!attempt.has_gate && !enter_library())
        return false;
    uint64_t began_ns = hf_now_ns(), active_ns = began_ns;
    for (uint64_t now_ns = began_ns; now_ns - began_ns < WAVE_NS; now_ns = hf_now_ns()) {
        if (hf_progress_in_background()) {
            active_ns = hf_now_ns();
            continue;
        }
        hf_peers_balance(attempt.call.procs, &report->has_unsent);
        if (!report->has_unsent || now_ns - active_ns > QUIET_NS)
            break;
        sched_yield();
    }
    report->balance =
        hf_peers_balance(attempt.call.procs, &report->has_unsent) + hf_daemon_decision_balance(attempt.call.procs);
    return !hf_state.unsaveable_calls ||
           put_off("is in a call that makes a window, a process or a checkpoint, or finalizes");
}

static bool park(void)
{
    hf_fabric_detach();
    hf_spares_drop();
    list_windows();
    attempt.has_parked = true;
    const char *problem = hf_threads_park(&attempt.order);
    if (problem || hf_process_has_children())
        return put_off(problem ? problem : "has a child process");
    /* Save the kernel's state before listing the memory. It goes into static variables, whose pages the list would
     * leave out if they were still untouched. */
    if ((problem = hf_process_note(attempt.listing.header)))
        return hf_listing_refuse(&attempt.listing, "%s", problem);
    if (!list_all(true))
        return false;
    uint64_t needed = hf_listing_bytes_needed(&attempt.listing);
    shortfall = needed > attempt.bytes ? 2 * (shortfall + needed - attempt.bytes) : shortfall / 2;
    return needed > attempt.bytes ? put_off("is allocating memory")
                                  : hf_listing_finish(&attempt.listing, attempt.bytes);
}

static void let_threads_go(void)
{
    if (attempt.has_parked)
        hf_threads_release();
    attempt.has_parked = false;
}

static void let_program_go(void)
{
    let_threads_go();
    if (attempt.has_room) {
        hf_part_hold(&attempt.room, false);
        hf_daemon_end_loan(&attempt.label, &attempt.room.loan, HF_LOAN_UNCHANGED, 0);
    }
    attempt.has_room = false;
    hf_profile_snapshot_ends();
    leave_library();
}

/* Redirects the vDSO and recreates the threads. This is the first code to run in a restored process, which has only one
 * thread so far. */
static void resume(const struct hf_arrival_note *note)
{
    arrival = *note;
    hf_vdso_forward_to(arrival.vdso);
    hf_threads_restore();
}

static void arrive(void)
{
    hf_threads_await_return();
    munmap((void *)arrival.scaffold.start, arrival.scaffold.end - arrival.scaffold.start);
    hf_mappings_forget();
    hf_process_restore();
    hf_profile_restored();
    attempt.listing.header = NULL;
    attempt.has_room = false;
    images_of_size = 0;
    hf_state.mailbox = &hf_state.control_block->mailboxes[hf_state.mailbox_index = arrival.mailbox_index];
    hf_state.notices_seen = arrival.notices_seen;
    const char *problem =
        hf_logs_files() ? hf_undo_log->begin_epoch(arrival.version, strchr(arrival.undo_setting, '/')) : NULL;
    let_threads_go();

    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    setenv(HF_RANK_VARIABLE, arrival.identity, true);
    if (hf_logs_files())
        setenv(HF_UNDO_VARIABLE, arrival.undo_setting, true);
    hf_progress_thread_forget();
    if (hf_daemon_rejoin(arrival.connection, arrival.identity) || start_transports() || problem)
        hf_daemon_abort(MPI_ERR_OTHER, problem ? problem : hf_error_detail());
    for (size_t i = 0; i < attempt.window_count; i++)
        hf_memory_restored((struct hf_win *)attempt.windows[i].win);
}

static void fill_header(struct hf_image_header *header)
{
    int input;
    memcpy(header->front.magic, HF_IMAGE_MAGIC, sizeof header->front.magic);
    header->front.format = HF_IMAGE_FORMAT;
    header->cpu = hf_cpu_features();
    header->resume = resume;
    header->thread_pointer = hf_main_thread_pointer();
    header->proc = hf_state.proc;
    header->logs_files = hf_logs_files();
    header->roster_sum = attempt.order.roster_sum;
    memcpy(header->stream_offsets, attempt.order.stream_offsets, sizeof header->stream_offsets);
    header->stream_offsets[0] = hf_input_position(attempt.order.stream_inodes[0], header->stream_offsets[0], &input);
}

__attribute__((noinline)) static void copy(void)
{
    struct hf_listing *listing = &attempt.listing;
    struct hf_step_report report = {.bytes = attempt.bytes + HF_ONE_REGION_TRAILER_BYTES};
    fill_header(listing->header);
    hf_descriptors_settle(listing);
    report.problem = hf_logs_files() ? hf_undo_log->begin_epoch(attempt.order.version, NULL) : NULL;
    hf_memory_expose(listing, true);
    if (!report.problem && !hf_part_fill(&attempt.room, listing->pieces, listing->piece_count, &report.changed_bytes)) {
        hf_listing_refuse(listing, "cannot copy its memory: %s", strerrordesc_np(errno));
        report.problem = listing->problem;
    }
    hf_memory_expose(listing, false);
    hf_daemon_report_step(&attempt.order, &report);
    /* A report of success also returns the image's borrowed memory to the daemon, so close its files here. After a
     * failure, let_program_go returns the memory. */
    while (!report.problem && attempt.room.loan.files.count)
        close(attempt.room.loan.files.fds[--attempt.room.loan.files.count]);
    attempt.has_room = report.problem;
    images_of_size += !report.problem;
    hf_part_hold(&attempt.room, false);
}

/* Removes the undo log's records from before the oldest snapshot that can still be restored: version `newest`, or an
 * older one on disk. */
static void trim_undo_log(uint64_t newest)
{
    const char *directory = hf_state.welcome->checkpoint_directory;
    struct hf_saved_version *versions = NULL;
    size_t count = 0;
    char *path = hf_checkpoint_path(directory, HF_SNAPSHOT_NAME);
    if (!*directory || hf_saved_versions(path, &versions, &count))
        hf_undo_log->forget_before(count ? HF_MIN(newest, versions[count - 1].version) : newest);
    free(versions);
    free(path);
}

/* Takes the step that the daemon has ordered. Returns whether to wait for a further step of this snapshot. */
static bool take_step(void)
{
    struct hf_step_report report = {0};
    bool good = true;
    switch (attempt.order.step) {
    case HF_SNAPSHOT_PREPARE:
        good = prepare(&report);
        break;
    case HF_SNAPSHOT_DRAIN:
        good = drain(&report);
        break;
    case HF_SNAPSHOT_PARK:
        good = park();
        break;
    case HF_SNAPSHOT_COPY:
        if (__builtin_setjmp(hf_thread_note_self())) {
            arrive();
            return false;
        }
        copy();
        /* Let the program run on, unless the job is about to move or be suspended (`holds`), or this rank shares a
         * window's memory. Each rank saves one slice of that memory, which must not change until all have done so. */
        if (!attempt.order.holds && !attempt.shares_memory)
            let_program_go();
        return true;
    case HF_SNAPSHOT_STORE:
        if (!attempt.order.holds)
            let_program_go();
        hf_descriptors_sync(&attempt.listing, attempt.order.holds);
        hf_daemon_report_step(&attempt.order, &report);
        if (!attempt.order.holds && hf_logs_files() && !hf_state.mailbox_index)
            trim_undo_log(attempt.call.newest_version);
        return attempt.order.holds;
    default:
        return attempt.order.step == HF_SNAPSHOT_COMMIT;
    }
    if (!good)
        report = (struct hf_step_report){attempt.listing.problem, .may_pass = attempt.listing.may_pass};
    hf_daemon_report_step(&attempt.order, &report);
    return good;
}

static void take(const struct hf_snapshot_call *call)
{
    attempt = (struct attempt){.call = *call};
    hf_daemon_await_order(&attempt.order);
    if (attempt.order.step != HF_SNAPSHOT_PREPARE || attempt.order.id == last_id)
        return;
    last_id = attempt.order.id;
    while (attempt.order.id == last_id && take_step())
        hf_daemon_await_order(&attempt.order);
    let_program_go();
    hf_listing_close(&attempt.listing);
    while (attempt.window_count)
        free(attempt.windows[--attempt.window_count].group.values);
    free(attempt.windows);
}

void hf_snapshots_start(int (*join_again)(void))
{
    start_transports = join_again;
    hf_daemon_on_snapshot(take);
}
