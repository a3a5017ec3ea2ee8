/* The collective steps that communicator constructors share. They run as collectives on the parent communicator, so
 * they fail instead of hanging if a rank dies or the parent is revoked. */
#pragma once

#include "libmpi/coll/coll.h"
#include "libmpi/comm/comm.h"

/* Begins a constructor's collective schedule on `parent`. If the parent's hint mpi_error_uniform covers constructors,
 * the schedule succeeds at every survivor or fails at every survivor. */
struct hf_team hf_construction_begin(struct hf_comm *parent, struct hf_form form);

/* Agrees on a context id. Each rank proposes one in `contexts[0]`, which is replaced by the greatest proposal.
 * `contexts[1]` is scratch space. */
int hf_settle_context(struct hf_comm *comm, uint64_t contexts[2], struct hf_form form);

/* Allgathers the `size` bytes at `mine` into a new array `*all`, in rank order. An intercommunicator's remote group
 * follows the local group. The caller frees the array, even after an error. */
int hf_gather_records(struct hf_comm *comm, const void *mine, size_t size, void **all);

/* Makes a communicator with the same groups as `comm`, but without its attributes, topology or hints. */
int hf_clone(struct hf_comm *comm, struct hf_comm **clone);

/* MPI_Comm_split with a 64-bit color. A rank whose color is negative gets no communicator. */
int hf_partition(struct hf_comm *comm, int64_t color, int key, struct hf_comm **part);

/* Checks that `group` is a subgroup of `comm`'s. */
int hf_check_subgroup(struct hf_comm *comm, const struct hf_group *group);
