/* Starts a program on this host, or on another host through an agent such as ssh. The caller talks to the program over
 * its standard input and output, so secrets stay out of command lines and environments. */
#pragma once

#include <sys/types.h>

#include "proto/base/util.h"

/* An agent command of exactly this word starts the program as a Slurm job step on the host. */
#define HF_SLURM_AGENT "srun"

/* A started agent or local program. The caller reaps the process and closes the descriptors. */
struct hf_agent {
    bool own_session; /* set by the caller to run the agent under setsid, without a terminal */
    pid_t pid;
    int channel; /* a socket to its standard input and output */
    int errors;  /* a pipe from its standard error, which both the agent and the program write to */
};

/* Runs `program option` on `host`, by executing `command HOST program option`. If `command` is NULL, runs the program
 * locally. Returns 0 or an errno, without waiting for the host to answer. */
int hf_agent_start(struct hf_agent *agent, const char *command, const char *host, const char *program,
                   const char *option);
