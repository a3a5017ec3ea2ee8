/* Passes the protocols' callbacks (facts, messages, new views and ticks) on to the jobs. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/archive.h"

/* Call when `hf_daemon.cluster` has been made. */
void hf_jobs_start(void);

void hf_jobs_apply(const Hf__Fact *fact);
void hf_jobs_receive(uint64_t from, const Hf__JobMessage *message);
/* For the messages about connections between ranks, which may also come from another private job. */
void hf_jobs_receive_about_links(struct hf_job *job, uint64_t from, const Hf__JobMessage *message);
void hf_jobs_decided(uint64_t job, const Hf__Vote *decision);
struct hf_whereabouts hf_jobs_find_procs(uint64_t job, uint32_t first);
void hf_jobs_view_changed(void);
void hf_jobs_synchronized(const struct hf_scope *scope);
void hf_jobs_standing_changed(enum hf_standing standing, const char *reason);
void hf_jobs_tick(void);

void hf_jobs_serialize(struct hf_archive *archive);
