/* MPI_Comm_accept, MPI_Comm_connect and MPI_Comm_join. The two roots do a handshake, and each broadcasts the result. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "libmpi/base/settings.h"
#include "libmpi/client/connected.h"
#include "libmpi/coll/coll.h"
#include "libmpi/core/errhandler.h"
#include "libmpi/core/info.h"
#include "libmpi/process/job_request.h"
#include "libmpi/process/port.h"
#include "libmpi/process/process.h"
#include "libmpi/progress/progress.h"
#include "proto/base/crash_point.h"

enum { LONGEST_TIMEOUT_S = 1000 * 1000 * 1000, JOIN_POLL_MS = 10 };

/* The result of the handshake, which each root broadcasts to its group. */
struct outcome {
    uint64_t context, run_values;
    int error;
    char detail[236];
};

struct join_greeting {
    char magic[8];
    uint64_t job, proc, context;
};

static int read_deadline(MPI_Info info, bool accepting, uint64_t *deadline_ms)
{
    const struct hf_info *hints = hf_object_from(info, HF_KIND_INFO);
    if (!hints && info != MPI_INFO_NULL)
        return hf_bad_handle(MPI_ERR_INFO, "info", NULL);
    const char *text = hf_info_value(hints, "timeout");
    *deadline_ms = accepting ? UINT64_MAX : hf_now_ms() + (uint64_t)hf_settings.connect_timeout_s * 1000;
    if (!text)
        return MPI_SUCCESS;
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || end[strspn(end, " \t")] || !(seconds >= 0))
        return hf_fail(MPI_ERR_INFO_VALUE, "the hint 'timeout' must be a number of seconds, not '%.40s'", text);
    *deadline_ms = hf_now_ms() + (uint64_t)(HF_MIN(seconds, LONGEST_TIMEOUT_S) * 1000);
    return MPI_SUCCESS;
}

static int meet(const char *port, MPI_Info info, const struct hf_comm *comm, bool accepting,
                struct hf_introduction *met)
{
    uint64_t deadline_ms = 0;
    HF_TRY(read_deadline(info, accepting, &deadline_ms));
    return (accepting ? hf_port_accept : hf_port_connect)(port, comm->group, deadline_ms, met);
}

static int share(struct outcome *outcome, struct hf_introduction *met, int root, struct hf_comm *comm)
{
    HF_TRY(hf_bcast(outcome, sizeof *outcome, HF_TYPE(MPI_BYTE), root, comm, HF_BLOCKING));
    if (outcome->error)
        return hf_fail(outcome->error, "%s", outcome->detail);
    if (comm->rank != root)
        met->group = (struct hf_runs){hf_reallocate(NULL, outcome->run_values, sizeof(uint32_t)), outcome->run_values};
    return hf_bcast(met->group.values, (MPI_Count)met->group.count, HF_TYPE(MPI_UINT32_T), root, comm, HF_BLOCKING);
}

static int link_groups(const char *port, MPI_Info info, int root, struct hf_comm *comm, bool accepting,
                       struct hf_comm **made)
{
    struct hf_introduction met = {0};
    struct outcome outcome = {0};
    /* If this group has a dead rank, the barrier fails, and the root then does not connect to the other group. */
    outcome.error = hf_barrier(comm, HF_BLOCKING);
    if (comm->rank == root) {
        outcome.error = outcome.error ? outcome.error : meet(port, info, comm, accepting, &met);
        outcome.context = met.context;
        HF_CRASH_POINT("port.met");
        outcome.run_values = met.group.count;
        if (outcome.error)
            snprintf(outcome.detail, sizeof outcome.detail, "%s", hf_error_detail());
    }
    int error = share(&outcome, &met, root, comm);
    if (!error) {
        *made = hf_comm_new(comm, hf_retain(comm->group), hf_group_of_runs(met.group));
        hf_comm_open(*made, outcome.context);
    }
    free(met.group.values);
    return error;
}

int hf_comm_accept(const char *port, MPI_Info info, int root, struct hf_comm *comm, struct hf_comm **made)
{
    return link_groups(port, info, root, comm, true, made);
}

int hf_comm_connect(const char *port, MPI_Info info, int root, struct hf_comm *comm, struct hf_comm **made)
{
    return link_groups(port, info, root, comm, false, made);
}

/* Sends or receives exactly `size` bytes on MPI_Comm_join's socket. It makes MPI progress meanwhile, since the other
 * process may not reach MPI_Comm_join until an earlier MPI operation with this one has completed. */
static int transfer(int fd, void *bytes, size_t size, bool sending)
{
    for (char *at = bytes; size;) {
        ssize_t moved = sending ? send(fd, at, size, MSG_DONTWAIT | MSG_NOSIGNAL) : recv(fd, at, size, MSG_DONTWAIT);
        if (!moved || (moved < 0 && (errno == EPIPE || errno == ECONNRESET)))
            return hf_fail(MPI_ERR_OTHER, "the other end closed the socket");
        if (moved > 0) {
            at += moved;
            size -= (size_t)moved;
        } else if (errno != EAGAIN && errno != EINTR) {
            return hf_fail(MPI_ERR_ARG, "fd is not a connected socket: %m");
        } else if (!hf_progress()) {
            int depth = hf_lock_suspend();
            poll(&(struct pollfd){.fd = fd, .events = sending ? POLLOUT : POLLIN}, 1, JOIN_POLL_MS);
            hf_lock_resume(depth);
        }
    }
    return MPI_SUCCESS;
}

int hf_comm_join(int fd, struct hf_comm **made)
{
    struct join_greeting own = {"hfjoin1", hf_state.job, hf_state.proc, hf_context_propose()}, other = {0};
    HF_TRY(transfer(fd, &own, sizeof own, true));
    HF_TRY(transfer(fd, &other, sizeof other, false));
    if (memcmp(own.magic, other.magic, sizeof own.magic))
        return hf_fail(MPI_ERR_OTHER, "the other end did not call Holdfast's MPI_Comm_join");
    uint32_t partner = 0;
    HF_TRY(hf_proc_find(other.job, (uint32_t)other.proc, MPI_ERR_OTHER, &partner));
    if (partner == hf_state.proc)
        return hf_fail(MPI_ERR_OTHER, "the other end is this process");
    *made = hf_comm_new(HF_COMM_SELF, hf_group_of_range(hf_state.proc, 1), hf_group_of_range(partner, 1));
    if (!HF_COMM_SELF)
        hf_errhandler_set(&(*made)->object, hf_initial_errhandler(NULL));
    hf_comm_open(*made, HF_MAX(own.context, other.context));
    return MPI_SUCCESS;
}
