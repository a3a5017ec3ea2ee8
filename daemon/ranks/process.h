/* Starts ranks, and reaps all of the daemon's children. The exit status of a child that is not a rank is discarded. */
#pragma once

#include "daemon/ranks/rank.h"
#include "proto/wire/archive.h"

void hf_processes_start(void);

/* Forks the rank's process. Sets errno on failure. A failed exec is reported later, when the child is reaped. */
bool hf_process_start(struct hf_rank *rank);

/* Whether `pid` is a child that hf_process_start forked, and that has not been reaped. */
bool hf_process_is_rank(pid_t pid);

void hf_process_serialize(struct hf_archive *archive, struct hf_rank *rank);
