/* The facts that one daemon has, in the order in which it got them, which is a causal order. */
#pragma once

#include "daemon/protocol/cluster.h"

/* Says which facts a log has had: the triples of Summary in peer.proto. */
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

/* Returns whether the fact is new. With `keep_closed`, no closed topic is forgotten to make room. */
bool hf_fact_log_add(struct hf_fact_log *log, const Hf__Fact *fact, bool keep_closed);

/* The caller frees the values. */
struct hf_summary hf_fact_log_summarize(const struct hf_fact_log *log);

/* Visits, in order, the facts that the summary's log lacks. Those that it has cost no time. */
void hf_fact_log_each_missing(struct hf_fact_log *log, struct hf_summary summary,
                              void (*visit)(void *context, const Hf__Fact *fact), void *context);

/* The open topics that began before the summary's first view and that it lacks, oldest first. The caller frees them. */
uint64_t *hf_fact_log_older_topics(const struct hf_fact_log *log, struct hf_summary summary, size_t *count);

/* An encoded Snapshot, which the caller frees. */
ProtobufCBinaryData hf_fact_log_snapshot(const struct hf_fact_log *log, uint64_t topic, ProtobufCBinaryData state);

/* For a snapshot: the first opens its topic, or returns false if the log has that already. Then add its facts. The
 * second makes the log as if it had had every fact that the snapshot covers. */
bool hf_fact_log_begin(struct hf_fact_log *log, const Hf__Snapshot *snapshot);
void hf_fact_log_cover(struct hf_fact_log *log, const Hf__Snapshot *snapshot);

/* See the functions of the same names in broadcast.h. */
void hf_fact_log_trim(struct hf_fact_log *log, uint64_t topic, size_t count);
uint64_t hf_fact_log_position(const struct hf_fact_log *log);
void hf_fact_log_truncate(struct hf_fact_log *log, uint64_t position);
size_t hf_fact_log_bytes(const struct hf_fact_log *log, uint64_t topic);
size_t hf_fact_log_untruncated_bytes(const struct hf_fact_log *log);
