/* Binding ranks to cores. Daemons that share a machine, such as virtual nodes, share its cores. */
#pragma once

#include "daemon/ranks/rank.h"
#include "proto/base/processors.h"
#include "proto/wire/archive.h"

/* Chooses cores for the job's ranks on this node. Returns whether they are oversubscribed: they outnumber the
 * processors, or other jobs hold the cores. */
bool hf_cores_assign(struct hf_job *job);

/* The processors that the rank is bound to, or NULL if it is not bound. */
const struct hf_processors *hf_cores_of(const struct hf_rank *rank);

void hf_cores_release(struct hf_job *job);

void hf_cores_serialize(struct hf_archive *archive, struct hf_job *job);
