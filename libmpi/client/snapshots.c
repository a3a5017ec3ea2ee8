#include "libmpi/client/snapshots.h"

#include <stdlib.h>
#include <string.h>

#include "libmpi/client/messages.h"
#include "libmpi/progress/progress_thread.h"
#include "survey.pb-c.h"

enum { DAEMON_CHECK_NS = 100 * 1000 * 1000 };

static void (*snapshot_handler)(const struct hf_snapshot_call *call);
static Hf__Inquiry *latest;

bool hf_daemon_has_new_order(const struct hf_snapshot_order *order)
{
    return hf_state.mailbox->snapshot.serial != order->serial;
}

void hf_daemon_await_order(struct hf_snapshot_order *order)
{
    struct hf_snapshot_order *given = &hf_state.mailbox->snapshot;
    while (!hf_daemon_has_new_order(order)) {
        hf_futex_wait(&given->serial, order->serial, &(struct timespec){.tv_nsec = DAEMON_CHECK_NS});
        hf_daemon_die_if_gone();
    }
    /* The daemon may write its next order during this copy, leaving a mixture of the two. Read the serial number first,
     * so that a mixture has the older number and the daemon ignores this process's report on it. */
    uint32_t serial = given->serial;
    memcpy(order, given, sizeof *order);
    order->serial = serial;
}

void hf_daemon_report_step(const struct hf_snapshot_order *order, const struct hf_step_report *report)
{
    Hf__SnapshotReport *message =
        HF_MESSAGE(SnapshotReport, snapshot_report, .serial = order->serial, .problem = (char *)report->problem,
                   .may_pass = report->may_pass, .balance = report->balance, .has_unsent = report->has_unsent,
                   .bytes = report->bytes, .changed_bytes = report->changed_bytes, .newest = report->version,
                   .output_offset = report->output_offset, .error_offset = report->error_offset);
    hf_daemon_send_short(HF_RANK_REQUEST(SNAPSHOT_REPORT, .snapshot_report = message));
}

void hf_daemon_on_snapshot(void (*take)(const struct hf_snapshot_call *call))
{
    snapshot_handler = take;
}

static void take_snapshot(void)
{
    snapshot_handler(&(struct hf_snapshot_call){latest->newest_snapshot,
                                                {latest->saved_job.data, latest->saved_job.len},
                                                HF_RUNS_OF(latest),
                                                latest->undo_library,
                                                latest->undo_directory});
    hf_message_free(latest);
    latest = NULL;
}

void hf_daemon_snapshot_was_ordered(void *inquiry)
{
    hf_message_free(latest);
    latest = inquiry;
    hf_progress_thread_run_next(take_snapshot);
}
