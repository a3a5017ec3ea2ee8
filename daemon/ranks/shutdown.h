/* A daemon that is told to stop gives its ranks SIGTERM and their jobs' grace period. To a job that goes on, that is
 * the loss of a node (see held_ends.h). A job that is cancelled meanwhile, as when a scheduler signals every process,
 * is served to its end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How much later than another a process may get a signal that was meant for all. */
enum { HF_SIGNAL_SKEW_MS = 200 };

/* `stop` is called once, when nothing is left to wait for. A second call changes nothing. */
void hf_shutdown_begin(void (*stop)(void));

bool hf_shutdown_is_under_way(void);

/* For the news that a member is shutting down. No process is placed on one. */
void hf_shutdown_note(uint64_t node);
bool hf_shutdown_is_noted(uint64_t node);
