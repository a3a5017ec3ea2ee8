/* A program that is run without mpiexec starts a private daemon, and becomes the one rank of a job there. */
#pragma once

#include "proto/base/util.h"

enum { HF_IDENTITY_BYTES = 160 };

/* Starts the private daemon and the job. Sets `identity` to "JOB:PROC:SOCKET", which a rank under mpiexec would find in
 * HF_RANK_VARIABLE. The daemon exits when this process does. */
int hf_singleton_start(char identity[HF_IDENTITY_BYTES]);
