/* The kills that a user asked for with --inject. Each daemon carries out those on its own node. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/archive.h"

void hf_injections_arm(struct hf_job *job);
void hf_injections_disarm(struct hf_job *job);

void hf_injections_serialize(struct hf_archive *archive, struct hf_job *job);
