/* A daemon that is told to stop sends its ranks SIGTERM, and waits for their jobs' grace period. A job that goes on
 * sees that as the loss of a node (see held_ends.h). If a job is cancelled meanwhile, as when a scheduler signals every
 * process, the daemon serves it until it ends. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The longest expected delay between two processes' receipt of a signal that was sent to all. */
enum { HF_SIGNAL_SKEW_MS = 200 };

/* Begins the shutdown, unless it has begun. `stop` is called once, when nothing is left to wait for. */
void hf_shutdown_begin(void (*stop)(void));

bool hf_shutdown_is_under_way(void);

/* Notes that another daemon is shutting down, so that no new process is placed on its node. */
void hf_shutdown_note(uint64_t node);
bool hf_shutdown_is_noted(uint64_t node);
