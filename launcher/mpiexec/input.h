/* Forwards mpiexec's standard input to the job, in pieces whose offsets the daemons ask for. After a restart they ask
 * for earlier pieces again: a regular file is reread, and other input comes from a temporary copy. */
#pragma once

#include "types.pb-c.h"

/* How long mpiexec waits for a pipe's writer to close it, when it needs all of the pipe's contents. */
enum { HF_PIPE_PATIENCE_MS = 250 };

/* Starts forwarding. `send` is called with each piece, and must fill in its job id. `fail` is called after a read error
 * has been printed. */
void hf_input_start(const Hf__JobSpec *spec, void (*send)(Hf__Input *piece), void (*fail)(void));

void hf_input_on_taken(uint64_t next_offset);

/* Resumes forwarding after a restart or a reconnection, by asking the daemon which offset it needs next. The last piece
 * may have gone to a process or daemon that has since died. */
void hf_input_resume(void);

/* Copies standard input into the spec of a detached job, since mpiexec will not stay to forward it. The input is not
 * consumed. Exits if there is too much. */
void hf_input_take_along(Hf__JobSpec *spec);
