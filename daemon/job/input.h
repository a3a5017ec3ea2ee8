/* Standard input for a job's first rank. The sender waits until each piece is taken, so little is ever held. */
#pragma once

#include "daemon/job/job.h"

/* Takes over the pipe's write end. */
void hf_input_set_pipe(struct hf_job *job, int fd);

/* Empty data ends the input. */
void hf_input_write(struct hf_job *job, ProtobufCBinaryData data);
void hf_input_release(struct hf_job *job);
