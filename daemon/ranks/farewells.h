/* A rank that finalizes ends each stream that it has sent on with a "farewell" frame, so that its peer knows when
 * nothing more can come. The job's record does not list those streams, since that would take too much room. So a rank
 * that hears that a process on another node has finalized is told to expect a farewell, even if that process never sent
 * to it. To keep the rank from waiting for ever, its daemon asks that process's daemon whether a farewell was really
 * sent. */
#pragma once

#include "daemon/ranks/rank.h"
#include "proto/wire/archive.h"

/* Remembers that `proc`, on this node, has sent farewell frames to `peers`. */
void hf_farewells_keep(struct hf_job *job, uint32_t proc, struct hf_runs peers);
void hf_farewells_answer(const struct hf_job *job, uint64_t from, const Hf__Farewell *question);

/* After a short delay, asks the daemon of `other` whether `other` sent `rank` a farewell frame. Does not ask if `rank`
 * has finalized by then. */
void hf_farewells_ask(struct hf_rank *rank, struct hf_proc other);

/* Asks again whether farewells were sent, since an earlier question may have gone to a node that is now lost. */
void hf_farewells_view_changed(struct hf_job *job);

void hf_farewells_forget(struct hf_job *job, uint32_t first, uint32_t count);
void hf_farewells_release(struct hf_job *job);

void hf_farewells_serialize(struct hf_archive *archive, struct hf_job *job);
