/* The facts that one daemon has, in the order in which it got them, which is a causal order. */
#pragma once

#include "daemon/protocol/cluster.h"

/* Which facts a log has received. `values` holds triples: a topic, an origin (the publishing daemon), and the number of
 * the last fact from that origin. See Summary in peer.proto. */
struct hf_summary {
    uint64_t *values;
    size_t count;
    uint64_t first_view;
};

enum { HF_SUMMARY_STRIDE = 3 };

void hf_summary_add(struct hf_summary *summary, uint64_t topic, uint64_t origin, uint64_t latest);

struct hf_fact_log *hf_fact_log_new(void);
void hf_fact_log_free(struct hf_fact_log *log);

/* The number for this daemon's next fact on the topic. */
uint64_t hf_fact_log_next_number(struct hf_fact_log *log, uint64_t topic);

/* Logs a fact, and returns whether it was new. */
bool hf_fact_log_add(struct hf_fact_log *log, const Hf__Fact *fact);

/* Whether the log has received this fact, or a snapshot that covers it. */
bool hf_fact_log_has(const struct hf_fact_log *log, uint64_t topic, uint64_t origin, uint64_t number);

/* Summarizes which facts the log has received. The caller frees the result's `values`. */
struct hf_summary hf_fact_log_summarize(const struct hf_fact_log *log);

/* Visits, in log order, the facts that `summary` lacks. The facts that `summary` covers are not scanned. */
void hf_fact_log_each_missing(struct hf_fact_log *log, struct hf_summary summary,
                              void (*visit)(void *context, const Hf__Fact *fact), void *context);

/* The ids of the topics that began before `summary.first_view` and that `summary` lacks, oldest first. The caller
 * frees the array. */
uint64_t *hf_fact_log_older_topics(const struct hf_fact_log *log, struct hf_summary summary, size_t *count);

/* Encodes a Snapshot of the topic, with `state` and the topic's logged facts. The caller frees the bytes. */
ProtobufCBinaryData hf_fact_log_snapshot(const struct hf_fact_log *log, uint64_t topic, ProtobufCBinaryData state);

/* To load a snapshot, call hf_fact_log_begin, which returns false if the log already has the topic. Then add the
 * snapshot's facts, and call hf_fact_log_cover, which marks every fact that the snapshot covers as seen. */
bool hf_fact_log_begin(struct hf_fact_log *log, const Hf__Snapshot *snapshot);
void hf_fact_log_cover(struct hf_fact_log *log, const Hf__Snapshot *snapshot);

/* These drop logged facts, and give the log's end position and size. Each implements the hf_broadcast_ function with
 * the same ending, which broadcast.h describes. */
void hf_fact_log_trim(struct hf_fact_log *log, uint64_t topic, size_t count);
uint64_t hf_fact_log_position(const struct hf_fact_log *log);
void hf_fact_log_truncate(struct hf_fact_log *log, uint64_t position);
size_t hf_fact_log_bytes(const struct hf_fact_log *log, uint64_t topic);
size_t hf_fact_log_untruncated_bytes(const struct hf_fact_log *log);
