/* This process's connection to its node's daemon. If the daemon dies, so does the process, which ends every wait
 * on it. */
#pragma once

#include "libmpi/base/state.h"
#include "proto/wire/message.h"
#include "proto/wire/socket.h"

/* Reads a value of HF_RANK_VARIABLE. Returns the daemon's socket, which is part of it, or NULL. */
const char *hf_identity_parse(const char *identity, uint64_t *job, uint32_t *proc);

/* Finds the daemon, or starts one for a program that was run by itself, and fills in `hf_state`. */
int hf_daemon_join(void);

/* Starts the progress thread, which holds the death futex, and tells the daemon that peers may now connect. */
int hf_daemon_start(uint16_t port);

void hf_daemon_send(const Hf__RankRequest *request);
void hf_daemon_send_fd(const Hf__RankRequest *request, int fd);

/* Waits for a notice on the socket, which carries direct replies and descriptors. The caller frees it. */
Hf__Notice *hf_daemon_receive(struct hf_passed_fds *passed);

/* Sets the only handler for one kind of notice from the mailbox. It is called during progress. */
void hf_daemon_subscribe(Hf__Notice__BodyCase kind, void (*handler)(const Hf__Notice *notice));

/* Handles the notices in this process's mailbox. Returns whether there were any. */
bool hf_daemon_read_notices(void);

/* The whole cost of fault tolerance to a call that does not otherwise poll. */
static inline void hf_daemon_check(void)
{
    if (HF_UNLIKELY(atomic_load_explicit(&hf_state.mailbox->notices_written, memory_order_relaxed) !=
                    hf_state.notices_seen))
        hf_daemon_read_notices();
}

/* Call before a spawn. A singleton has no mpiexec, so its children write to its own output. */
void hf_daemon_share_output(void);

/* Ends the whole job. */
_Noreturn void hf_daemon_abort(int code, const char *reason);
