/* Starting and reaping the daemon's children. */
#pragma once

#include "daemon/ranks/rank.h"

void hf_processes_start(void);

/* Forks the rank's process. Sets errno on failure. A failed exec is reported later, when the child is reaped. */
bool hf_process_start(struct hf_rank *rank);

/* Whether `pid` is a child that hf_process_start forked, and that has not been reaped. */
bool hf_process_is_rank(pid_t pid);
