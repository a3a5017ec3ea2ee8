/* One daemon's log of facts, kept to pass on to daemons that lack them. It is in order of arrival, which is causal. */
#pragma once

#include "daemon/protocol/cluster.h"
#include "proto/wire/archive.h"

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

/* Lists the topics for which the sender of `summary` needs a snapshot: those that it lacks, and that began before it
 * joined (`summary.first_view`). Returns their ids, oldest first, in an array that the caller frees. */
uint64_t *hf_fact_log_older_topics(const struct hf_fact_log *log, struct hf_summary summary, size_t *count);

/* Encodes a Snapshot of the topic, with `state` and the topic's logged facts. The caller frees the bytes. */
ProtobufCBinaryData hf_fact_log_snapshot(const struct hf_fact_log *log, uint64_t topic, ProtobufCBinaryData state);

/* To load a snapshot, call hf_fact_log_begin, which returns false if the log already has the topic. Then add the
 * snapshot's facts, and call hf_fact_log_cover, which marks every fact that the snapshot covers as seen. */
bool hf_fact_log_begin(struct hf_fact_log *log, const Hf__Snapshot *snapshot);
void hf_fact_log_cover(struct hf_fact_log *log, const Hf__Snapshot *snapshot);

/* hf_fact_log_trim drops all but a topic's newest `count` facts that are marked `expendable`, such as a job's output.
 * hf_fact_log_truncate drops the other facts, up to a position that hf_fact_log_position gave as the log's end. The
 * last two return the bytes that a topic's facts take, and the bytes that truncating the whole log would free. */
void hf_fact_log_trim(struct hf_fact_log *log, uint64_t topic, size_t count);
uint64_t hf_fact_log_position(const struct hf_fact_log *log);
void hf_fact_log_truncate(struct hf_fact_log *log, uint64_t position);
size_t hf_fact_log_bytes(const struct hf_fact_log *log, uint64_t topic);
size_t hf_fact_log_untruncated_bytes(const struct hf_fact_log *log);

void hf_fact_log_serialize(struct hf_archive *archive, struct hf_fact_log *log);
