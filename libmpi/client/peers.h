/* Requests to the daemon about this process's peers, and notices from the daemon about them. */
#pragma once

#include "proto/base/util.h"

/* `handler` is called when processes fail. `with_node` means that their node is lost too, so no more data will arrive
 * from them. */
void hf_daemon_on_lost(void (*handler)(const uint32_t *procs, size_t count, bool with_node));

enum hf_leaving {
    HF_LEFT_FOR_GOOD,
    HF_LEFT_FINALIZING, /* the peer is waiting in MPI_Finalize, and still makes progress */
    HF_LEFT_AND_BACK,   /* the peer has returned from MPI_Finalize, but may still start a session */
};

/* hf_daemon_watch asks for a call to the hf_daemon_on_left handler when `proc` finalizes. Data from `proc` may still be
 * in flight then. `farewell` is the sequence number of the frame that marks the end of that data, or 0 if no such frame
 * will come. */
void hf_daemon_watch(uint32_t proc);
void hf_daemon_on_left(void (*handler)(uint32_t proc, enum hf_leaving stage, uint32_t farewell));

/* Tells the daemon that a wait has failed because `proc` had finalized. */
void hf_daemon_report_missed(uint32_t proc);

struct hf_peer_address {
    const char *address;
    uint16_t port;
    uint32_t overflows; /* how many packets the peer's listening socket has dropped, as when its backlog is full */
};

/* Asks for the address at which `proc` listens, which is passed to the hf_daemon_on_located handler. If `proc` has
 * failed or finalized, the daemon reports that instead. */
void hf_daemon_locate(uint32_t proc);
void hf_daemon_on_located(void (*handler)(uint32_t proc, const struct hf_peer_address *address));

/* Tells the daemon the port of a process that had none when it started. */
void hf_daemon_report_port(uint16_t port);

/* Gives the daemon a duplicate of `fd`, a TCP connection to `proc`. Otherwise this process's death could reset the
 * connection, and discard data that it had already sent. */
void hf_daemon_share_connection(uint32_t proc, int fd);

/* Reports a broken connection. The daemons either declare one end failed, or answer that `proc` has finalized. */
void hf_daemon_report_broken(uint32_t proc, const char *cause);

/* Says which network this process uses, for mpiexec -v. If `is_fallback`, `text` is a warning for the user instead, of
 * which a job gets only the first. */
void hf_daemon_note_network(const char *text, bool is_fallback);
