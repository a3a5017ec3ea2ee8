/* mpiexec's standard input, on its way to the job. The daemons say where each piece is to begin. A job that restarts
 * asks for earlier pieces again: a file is then read anew, and anything else has been copied to a temporary one. */
#pragma once

#include "types.pb-c.h"

/* How long mpiexec waits for the writer of a pipe that it wants to know whole. */
enum { HF_PIPE_PATIENCE_MS = 250 };

/* `send` gets each piece, without its job. `fail` is called if one cannot be had, after the cause has been shown. */
void hf_input_start(const Hf__JobSpec *spec, void (*send)(Hf__Input *piece), void (*fail)(void));

void hf_input_on_taken(uint64_t next_offset);

/* For when the last piece may have gone to a process or a daemon that is no more. */
void hf_input_resume(void);

/* For a detached job: puts what is there already into the spec, and leaves it unread. Exits if that is too much. */
void hf_input_take_along(Hf__JobSpec *spec);
