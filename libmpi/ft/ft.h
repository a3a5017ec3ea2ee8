/* ULFM for communicators: revoking, listing and acknowledging failures, agreeing and shrinking. */
#pragma once

#include "libmpi/base/request.h"
#include "libmpi/core/communicator.h"

void hf_revokes_start(void);
void hf_agreements_start(void);

/* Repeats this process's part in the undecided agreements, once it has been restored. */
void hf_agreements_contribute_again(void);

int hf_comm_revoke(struct hf_comm *comm);
int hf_comm_is_revoked(struct hf_comm *comm, int *revoked);

/* Registers `listener`, to be called whenever this process revokes a communicator or learns that it is revoked. */
void hf_revokes_listen(void (*listener)(struct hf_comm *comm));

int hf_comm_get_failed(struct hf_comm *comm, struct hf_group **failed);
int hf_comm_ack_failed(struct hf_comm *comm, int wanted, int *acknowledged);
int hf_comm_failure_ack(struct hf_comm *comm);
int hf_comm_failure_get_acked(struct hf_comm *comm, struct hf_group **acknowledged);

/* MPIX_Comm_agree and MPIX_Comm_shrink if `request` is NULL, and otherwise their nonblocking forms. hf_comm_shrink sets
 * the handle `*shrunk` at once, before the new communicator is usable. */
int hf_comm_agree(struct hf_comm *comm, int *flag, struct hf_request **request);
int hf_comm_shrink(struct hf_comm *comm, MPI_Comm *shrunk, struct hf_request **request);
