/* Restores a rank from a snapshot, in the steps that the daemon orders. The daemon has started the rank's command
 * again, and this code runs in the new process's MPI_Init. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libmpi/base/gate.h"
#include "libmpi/client/daemon.h"
#include "libmpi/client/snapshots.h"
#include "libmpi/snapshot/descriptors.h"
#include "libmpi/snapshot/loading.h"
#include "libmpi/snapshot/snapshot.h"
#include "libmpi/snapshot/threads.h"
#include "libmpi/snapshot/undo_log.h"

static struct hf_loading loading;
static bool is_open;
static uint64_t input_position;
static int input = -1;

static int check_image(void)
{
    const struct hf_image_header *header = &loading.header;
    if (loading.part.bytes < sizeof *header)
        return hf_fail(MPI_ERR_IO, "finds a snapshot of another job");
    HF_TRY(hf_part_read(&loading.part, 0, sizeof *header, &loading.header));
    if (memcmp(header->front.magic, HF_IMAGE_MAGIC, sizeof header->front.magic) ||
        header->front.format != HF_IMAGE_FORMAT)
        return hf_fail(MPI_ERR_IO, "finds an image in a format that this release does not know");
    if (header->roster_sum != loading.order.roster_sum)
        return hf_fail(MPI_ERR_IO, "finds a snapshot of other processes than the newest one has");
    struct hf_cpu cpu = hf_cpu_features();
    for (size_t i = 0; i < HF_COUNT_OF(cpu.features); i++)
        if (header->cpu.features[i] & ~cpu.features[i])
            return hf_fail(MPI_ERR_OTHER, "was saved on a processor with instructions that %s lacks",
                           hf_state.welcome->node_name);
    const char *problem = hf_undo_log ? hf_undo_log->check(loading.part.version.version, header->logs_files)
                                      : "has not loaded " HF_UNDO_LIBRARY ", as happens if LD_PRELOAD is cleared";
    return problem && (hf_undo_log || header->logs_files) ? hf_fail(MPI_ERR_IO, "%s", problem) : MPI_SUCCESS;
}

/* Opens this rank's image in the newest snapshot from which it can be restored, among the versions up to `limit`. */
static int choose(uint64_t limit)
{
    char first_problem[400] = "finds no copy of its image";
    struct hf_versions versions;
    bool has_failed = false;
    if (is_open && loading.part.version.version <= limit)
        return MPI_SUCCESS;
    hf_part_release(&loading.part);
    is_open = false;
    HF_TRY(hf_versions_begin(HF_SNAPSHOT_NAME, &versions));
    for (size_t i = 0; !is_open && hf_versions_reach(&versions, i); i++) {
        if (versions.all[i].partial || versions.all[i].version > limit)
            continue;
        int error = hf_part_open(HF_SNAPSHOT_NAME, versions.all[i], loading.order.part, &loading.part);
        if ((is_open = !error && !check_image()))
            break;
        if (!has_failed)
            snprintf(first_problem, sizeof first_problem, "%s%s", error ? "cannot open its image: " : "",
                     hf_error_detail());
        has_failed = true;
        hf_part_release(&loading.part);
    }
    free(versions.all);
    hf_error_forget();
    return is_open ? MPI_SUCCESS : hf_fail(MPI_ERR_IO, "%s", first_problem);
}

/* Discards standard input up to byte `wanted`, which is how much the saved process had read. The new process is sent
 * the input again from its start. */
static int skip_input(uint64_t wanted)
{
    static char bytes[64 * HF_KIB];
    while (input >= 0 && input_position < wanted) {
        hf_fd_is_ready(input, POLLIN, INT32_MAX);
        ssize_t got = read(input, bytes, HF_MIN(sizeof bytes, wanted - input_position));
        if (!got || (got < 0 && errno != EINTR && errno != EAGAIN))
            break;
        input_position += (uint64_t)HF_MAX(got, 0);
    }
    if (input_position < wanted)
        return hf_fail(MPI_ERR_IO, "had read %llu bytes of its standard input; give it the same input again",
                       (unsigned long long)wanted);
    return MPI_SUCCESS;
}

static int load(void)
{
    const struct hf_image_header *header = &loading.header;
    const char *problem = hf_undo_log ? hf_undo_log->undo(loading.order.version) : NULL;
    if (problem)
        return hf_fail(MPI_ERR_IO, "%s", problem);
    loading.index.start = hf_reallocate(NULL, header->index.bytes, 1);
    loading.index.end = loading.index.start + header->index.bytes;
    HF_TRY(hf_part_read(&loading.part, header->index.offset, header->index.bytes, loading.index.start));
    hf_daemon_renumber_as(header->proc);
    HF_TRY(skip_input(header->stream_offsets[0]));
    HF_TRY(hf_descriptors_stage(&loading));
    HF_TRY(hf_memory_stage(&loading));
    hf_part_release(&loading.part);
    return MPI_SUCCESS;
}

static void become_image(void)
{
    hf_memory_arrival_note()->connection = hf_descriptors_replace(&loading);
    hf_memory_replace();
}

static void replace_process(uint64_t version)
{
    static const char stuck[] = "holdfast: a process cannot be restored, since one of its threads does not stop\n";
    struct hf_arrival_note *note = hf_memory_arrival_note();
    const char *undo_setting = getenv(HF_UNDO_VARIABLE);
    snprintf(note->identity, sizeof note->identity, "%s", getenv(HF_RANK_VARIABLE));
    snprintf(note->undo_setting, sizeof note->undo_setting, "%s", undo_setting ? undo_setting : "");
    note->mailbox_index = hf_state.mailbox_index;
    note->notices_seen = hf_state.notices_seen;
    note->version = version;
    if (hf_undo_log && !loading.header.logs_files)
        hf_undo_log->spoil(version);
    const char *problem = hf_threads_park(NULL);
    if (problem) {
        hf_write_all(STDERR_FILENO, stuck, strlen(stuck));
        _exit(HF_SCRIPT_FAILED);
    }
    hf_threads_leave_to_main(become_image);
}

void hf_snapshot_restore(void)
{
    struct hf_snapshot_order *order = &loading.order;
    bool is_loaded = false;
    hf_threads_prepare();
    hf_undo_log_find();
    for (uint64_t version = 0;;) {
        hf_daemon_await_order(order);
        struct hf_step_report report = {0};
        int error = MPI_SUCCESS;
        if (order->step == HF_SNAPSHOT_CHOOSE) {
            input_position = hf_input_position(order->stream_inodes[0], order->stream_offsets[0], &input);
            error = choose(order->version);
            report.version = version = loading.part.version.version;
        } else if (order->step == HF_SNAPSHOT_LOAD) {
            is_loaded = !(error = load());
            report.output_offset = loading.header.stream_offsets[STDOUT_FILENO];
            report.error_offset = loading.header.stream_offsets[STDERR_FILENO];
        } else if (is_loaded) {
            /* This is the order to resume, which comes only if every rank has loaded its image. */
            replace_process(version);
        }
        report.problem = error ? hf_error_detail() : NULL;
        hf_daemon_report_step(order, &report);
    }
}
