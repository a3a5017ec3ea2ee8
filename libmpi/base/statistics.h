/* What the library counts and reports for the tools interface. All of it is guarded by the library's lock. */
#pragma once

#include <stdatomic.h>

#include "proto/base/util.h"

/* A short message costs only one increment here. Its bytes are derived from the counters of flow control: the credit
 * that has been returned, and what is still outstanding with each peer. */
struct hf_traffic {
    uint64_t eager_messages, credit_settled;
    uint64_t rendezvous_messages, rendezvous_bytes;
};

struct hf_statistics {
    struct hf_traffic sent, received;
    uint64_t ucx_bytes_sent;
    uint64_t sleeps, sleep_ns;
    uint64_t revokes, agreements, recovery_ns;
    uint64_t checkpoints, checkpoint_ns;
    _Atomic uint64_t file_bytes_read, file_bytes_written; /* files are served without the lock */
};

extern struct hf_statistics hf_statistics __attribute__((visibility("hidden")));

/* Times a recovery: from the first notice of a death, or else from the start of a shrink, to the end of a shrink. */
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

/* There is one listener, which is called with the lock, on any thread, and must not wait. */
void hf_incidents_listen(void (*listener)(const struct hf_incident *incident));

void hf_note_failure(uint32_t proc, bool with_node);
void hf_note_revoke(uint64_t context, int size);
