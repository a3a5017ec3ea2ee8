/* Keeps a job's record up to date with its facts and the view. */
#pragma once

#include "daemon/record/job.h"

struct hf_job *hf_record_create(uint64_t id, uint64_t origin, const Hf__JobFact *fact);
void hf_record_free(struct hf_job *job);
void hf_record_apply(struct hf_job *job, uint64_t origin, const Hf__JobFact *fact);
void hf_record_view_changed(struct hf_job *job);
void hf_record_node_lost(struct hf_job *job, const Hf__Member *node, const char *verdict);
void hf_record_decided(struct hf_job *job, const Hf__Vote *decision);
void hf_record_end(struct hf_job *job, const Hf__JobEnding *ending);
