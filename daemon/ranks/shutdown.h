/* A daemon that is told to stop sends its ranks SIGTERM, and waits up to their job's grace period for them to exit. The
 * job's other daemons are not told of those exits, and see a lost node instead (held_ends.h). If the whole job is
 * cancelled meanwhile, as when a scheduler signals every process, the daemon keeps serving the job until the job
 * ends. */
#pragma once

#include "proto/wire/archive.h"

#include <stdbool.h>
#include <stdint.h>

/* When a signal is sent to every process, one may get it up to this much later than another. */
enum { HF_SIGNAL_SKEW_MS = 200 };

/* Begins the shutdown, unless it has begun. `stop` is called once, when nothing is left to wait for. */
void hf_shutdown_begin(void (*stop)(void));

bool hf_shutdown_is_under_way(void);

/* Notes that another daemon is shutting down, so that no new process is placed on its node. */
void hf_shutdown_note(uint64_t node);
bool hf_shutdown_is_noted(uint64_t node);

void hf_shutdown_serialize(struct hf_archive *archive);
