/* What the library counts and reports for the tools interface. All of it is guarded by the library's lock. */
#pragma once

#include <stdatomic.h>

#include "proto/base/util.h"

/* Counts the messages sent, or those received. Eager messages have no byte counter, to keep them cheap. Flow control
 * (message/inbox.h) already charges each its size plus HF_ENVELOPE_COST, and `credit_settled` totals the charges that
 * receivers have acknowledged. tools/measures.c gets the byte count by adding the unacknowledged charges, and
 * subtracting HF_ENVELOPE_COST for each eager message. */
struct hf_traffic {
    uint64_t eager_messages, credit_settled;
    uint64_t rendezvous_messages, rendezvous_bytes;
};

struct hf_statistics {
    struct hf_traffic sent, received;
    uint64_t ucx_bytes_sent, ofi_bytes_sent, rdma_bytes, fences, gpu_ipc_bytes;
    uint64_t sleeps, sleep_ns;
    uint64_t revokes, agreements, recovery_ns;
    uint64_t checkpoints, checkpoint_ns;
    _Atomic uint64_t file_bytes_read, file_bytes_written; /* atomic, since file I/O runs without the lock */
};

extern struct hf_statistics hf_statistics __attribute__((visibility("hidden")));

/* These add the duration of a recovery to `recovery_ns`. A recovery starts at the first notice of a death, or at the
 * start of a shrink if there was no such notice. It ends when a shrink ends. */
void hf_recovery_begin(void);
void hf_recovery_end(void);

struct hf_incident {
    enum hf_incident_kind { HF_INCIDENT_FAILURE, HF_INCIDENT_REVOKE, HF_INCIDENT_KINDS } kind;
    union {
        struct hf_failure_report {
            int world_rank, process, with_node;
        } failure;
        struct hf_revoke_report {
            unsigned long long context;
            int size;
        } revoke;
    };
};

/* Sets the only callback for failures and revokes. It runs on any thread with the library's lock held, and must not
 * block. */
void hf_incidents_listen(void (*listener)(const struct hf_incident *incident));

void hf_note_failure(uint32_t proc, bool with_node);
void hf_note_revoke(uint64_t context, int size);
