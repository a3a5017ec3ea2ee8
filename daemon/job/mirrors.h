/* A *mirror* stands for a job of another private cluster that this daemon's job has connected to (gateway.h). It is an
 * hf_job with a copy of that job's record and nothing else, and only hf_job_numbered finds it. */
#pragma once

#include "crossing.pb-c.h"
#include "daemon/job/job.h"

static inline bool hf_job_is_mirror(const struct hf_job *job)
{
    return !job->replica;
}

/* The daemon's job that can connect to other private ones, or NULL. */
struct hf_job *hf_mirrors_host(void);

/* Sends a crossing towards the private job with this number. */
void hf_mirrors_send(uint32_t number, Hf__Crossing *crossing);

#define HF_CROSSING(CASE, ...) HF_MESSAGE(Crossing, crossing, .body_case = HF__CROSSING__BODY_##CASE, __VA_ARGS__)

/* Returns the number of the running job that has processes on a node of another private cluster, or 0. */
uint32_t hf_mirrors_number_at(uint64_t node);

/* Asks for the mirror of the job with this number. Returns false if none is to be expected. */
bool hf_mirrors_fetch(uint32_t number);
void hf_mirrors_note_absent(uint32_t number);

typedef void hf_fates_changed(const struct hf_job *mirror, uint32_t first, uint32_t count);

/* Makes or updates a mirror, and calls `changed` for the processes that have ended or finalized since. */
void hf_mirror_update(uint32_t number, ProtobufCBinaryData record, hf_fates_changed *changed);

/* The same when nothing more can come from the job. Its running processes then count as lost with their nodes. */
void hf_mirror_end(uint32_t number, hf_fates_changed *changed);
void hf_mirrors_end_all(hf_fates_changed *changed);
