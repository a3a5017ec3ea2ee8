/* The socket over which the daemon asks a rank's progress thread about the rank's state. It carries nothing else. */
#pragma once

#include "daemon/ranks/rank.h"
#include "proto/wire/archive.h"
#include "survey.pb-c.h"

/* Sets the callback for ranks' answers. It is called with a NULL `answer` when a rank's socket closes. */
void hf_inspectors_listen(void (*listener)(struct hf_rank *rank, const Hf__Inspection *answer));

/* Opens a socket pair. Returns the end to pass to the rank, which the caller closes, or -1. */
int hf_inspector_open(struct hf_rank *rank);
void hf_inspector_close(struct hf_rank *rank);

/* Sends the inquiry. Returns false if the rank has no such socket, or has left too many inquiries unanswered. */
bool hf_inspector_ask(struct hf_rank *rank, const Hf__Inquiry *inquiry);

/* Sends an inquiry that has no answer. The rank must have the socket. */
void hf_inspector_tell(struct hf_rank *rank, const Hf__Inquiry *inquiry);

void hf_inspector_serialize(struct hf_archive *archive, struct hf_rank *rank);
