/* Starting and reaping the daemon's children. */
#pragma once

#include "daemon/ranks/rank.h"

void hf_processes_start(void);

/* Fails with errno. A program that cannot be run is found out later. */
bool hf_process_start(struct hf_rank *rank);

/* Whether hf_process_start made this child. */
bool hf_process_is_rank(pid_t pid);
