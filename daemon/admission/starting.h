/* Takes a queued job from the grant of its slots to its `created` fact. Only the coordinator does this. The job's entry
 * is on its disk as STARTING before any rank runs, so that a power cut cannot make the job run twice. */
#pragma once

#include "daemon/database/entries.h"
#include "daemon/job/job.h"
#include "proto/wire/archive.h"

/* Reserves slots for the job, and begins to start it. Returns false if they cannot be had. */
bool hf_starting_begin(const struct hf_entry *entry);

bool hf_starting_has(uint64_t id);

/* Publishes the jobs whose entries are now on disk. */
void hf_starting_advance(void);

void hf_starting_serialize(struct hf_archive *archive);
