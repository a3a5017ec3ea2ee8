/* Copying checkpoint parts between nodes. The receiver always pulls the part, and retries until it has the part or
 * gives up. The receiver can turn to another sender, so no transfer waits for a node that has been evicted. */
#pragma once

#include "daemon/checkpoint/store.h"
#include "proto/wire/archive.h"

/* Asks the nodes that are to hold a new part's copies or shards to fetch them. Call it on the node whose rank stored
 * the part. */
void hf_copies_spread(struct hf_job *job, struct hf_part *part);

/* Starts to fetch a committed part or shard, unless this node has it or is fetching it. Returns its entry, or NULL if
 * the version has no such rank. If `is_temporary` is false, this node keeps the copy, and tells the other daemons that
 * it holds one. */
struct hf_part *hf_copies_fetch(struct hf_job *job, const Hf__Version *version, uint32_t rank, uint32_t shard,
                                bool is_temporary);

/* Drops a part whose image has a wrong checksum, and fetches it again. */
void hf_copies_replace(struct hf_job *job, struct hf_part_key key, const struct hf_image *damaged);

/* Ends a fetch or a rebuild, and tells the ranks and nodes that wait for the part. `cause` is NULL on success. */
void hf_copies_conclude(struct hf_job *job, struct hf_part *part, const char *cause);

void hf_copies_view_changed(struct hf_job *job);
void hf_copies_tick(struct hf_job *job);

/* After an upgrade, hf_copies_ask_again asks for the parts that may have been on their way. */
void hf_copies_serialize(struct hf_archive *archive);
void hf_copies_ask_again(struct hf_job *job);
