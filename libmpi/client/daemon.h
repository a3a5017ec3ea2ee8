/* This process's connection to its node's daemon. If the daemon dies, this process kills itself, so no wait for the
 * daemon can hang.
 *
 * The other headers in this folder declare the requests to the daemon, by subject. Each hf_daemon_on_* function sets
 * the only handler for one kind of notice. A handler runs during a poll, and its arguments are valid only until it
 * returns. */
#pragma once

#include "libmpi/base/state.h"

/* Parses "JOB:PROC:SOCKET", the value of HF_RANK_VARIABLE. Returns a pointer to SOCKET, the path of the daemon's
 * socket, or NULL if `identity` is malformed. */
const char *hf_identity_parse(const char *identity, uint64_t *job, uint32_t *proc);

/* Finds the daemon, or starts one for a program that was run by itself, and fills in `hf_state`. */
int hf_daemon_join(void);

/* Joins the job again after a restore from a snapshot. A restore loads the saved memory into a newly started process:
 * `fd` is that new process's connection to the daemon, and `identity` is its value of HF_RANK_VARIABLE. Call
 * hf_daemon_start again afterwards. */
int hf_daemon_rejoin(int fd, const char *identity);
int hf_daemon_connection(void);

/* Changes this process's id to `proc`, the id of the saved process that it is about to load from a snapshot. Messages
 * to and from the daemon are translated from then on (renumbering.h). */
void hf_daemon_renumber_as(uint32_t proc);

/* Starts the progress thread, whose robust futex tells the daemon when this process dies. Then tells the daemon that
 * peers may connect to `port`. */
int hf_daemon_start(uint16_t port);

/* Handles the notices in this process's mailbox. Returns whether there were any. */
bool hf_daemon_read_notices(void);

/* Handles any new notices. With none, this costs one load and compare, which is all that fault tolerance adds to an MPI
 * call that does not poll. */
static inline void hf_daemon_check(void)
{
    if (HF_UNLIKELY(atomic_load_explicit(&hf_state.mailbox->notices_written, memory_order_relaxed) !=
                    hf_state.notices_seen))
        hf_daemon_read_notices();
}

/* Passes this process's standard output to the daemon, if the program was run without a launcher. Call it before a
 * spawn, so that the spawned processes' output goes to the same place. */
void hf_daemon_share_output(void);

/* Reports that this spawned process no longer shares a communicator with any process started before it. */
void hf_daemon_report_disconnected(void);

struct hf_finalization {
    bool waits;    /* this process waits in MPI_Finalize until all of MPI_COMM_WORLD has called it */
    bool idle;     /* no session is open, so this process sends nothing more unless it starts one */
    bool for_good; /* this process will never start another session */
    /* The peers on other nodes that were sent a farewell frame, which marks the end of this process's data, and that
     * frame's sequence number. */
    struct hf_runs told;
    uint32_t farewell;
};

/* Tells the daemon that this process is finalizing. Call it only once all the data that this process has sent is in
 * shared memory or in the kernel's socket buffers. */
void hf_daemon_finalize(const struct hf_finalization *how);
void hf_daemon_on_world_finalized(void (*handler)(void));

/* Ends the whole job. */
_Noreturn void hf_daemon_abort(int code, const char *reason);
