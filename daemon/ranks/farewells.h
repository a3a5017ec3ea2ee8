/* A rank that finalizes ends each stream that it has sent on with a farewell frame, so that its peer knows when nothing
 * more can come. Which streams those are is not in the record, where it would grow with the job. So a rank is told to
 * expect a farewell from every process on another node. Mostly it finalizes soon afterwards itself. If not, its daemon
 * asks the other's whether one was sent. */
#pragma once

#include "daemon/ranks/rank.h"

/* `peers` are those that a process on this node has sent its farewell to. */
void hf_farewells_keep(struct hf_job *job, uint32_t proc, struct hf_runs peers);
void hf_farewells_answer(const struct hf_job *job, uint64_t from, const Hf__Farewell *question);

/* Asks in a moment, unless the rank has finalized by then. */
void hf_farewells_ask(struct hf_rank *rank, struct hf_proc other);

/* A question may have gone to a node that is lost. */
void hf_farewells_view_changed(struct hf_job *job);

void hf_farewells_forget(struct hf_job *job, uint32_t first, uint32_t count);
void hf_farewells_release(struct hf_job *job);
