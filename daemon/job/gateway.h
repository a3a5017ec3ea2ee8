/* Links between the private jobs that one user has started on one machine.
 *
 * The daemon that creates a private job is its *gateway*. It listens on an abstract socket whose name holds the job's
 * number, so the kernel keeps the numbers apart and vouches for the user. Two gateways that are linked send each other
 * their jobs' records, of which every daemon keeps a mirror (mirrors.h), and carry all else that their daemons have to
 * say to each other. When the link closes, each job takes the other's processes for lost. */
#pragma once

#include "daemon/job/mirrors.h"

/* A private job's number follows from its id, which is what the name of a port has. */
uint32_t hf_gateway_number_of(uint64_t job);

/* Becomes the gateway of a new job. If its number is taken, changes `*id` to one whose number is free. Returns the
 * number, or 0 if the job must do without. */
uint32_t hf_gateway_open(uint64_t *id);

/* Passes on a crossing from one of this cluster's daemons. */
void hf_gateway_send(const Hf__Crossing *crossing);

/* Call when the job's record may have changed. */
void hf_gateway_note_change(const struct hf_job *job);

/* Gives the mirrors to daemons that have joined. */
void hf_gateway_view_changed(void);
