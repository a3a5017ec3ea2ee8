/* Asking the daemons for a change to the job, such as a spawn or a checkpoint's commit. Several processes of a group
 * may make requests with the same id. The coordinator picks one of those requests, and the whole group gets the same
 * answer, even if some of its processes die.
 *
 * A function that takes `group` frees it. A function without a `group` parameter makes its request for this process
 * alone. */
#pragma once

#include <sys/uio.h>

#include "libmpi/client/checkpoints.h"
#include "proto/base/procs.h"

struct hf_spawned_program {
    uint32_t ranks;
    char *directory;
    char **argv, **environment, **hosts; /* an empty `hosts` allows any host */
    size_t argc, variable_count, host_count;
};

/* Asks the daemons to start `programs`. `context` is the new intercommunicator's context id. Fails without sending the
 * request if the programs' arguments and environments are too large. */
int hf_job_request_spawn(uint64_t id, struct hf_runs group, const struct hf_spawned_program *programs, size_t count,
                         uint64_t context);

/* Asks for replacements of the processes in `gone`, which are in rank order. */
void hf_job_request_repair(uint64_t id, struct hf_runs group, const uint32_t *gone, size_t count);

void hf_job_request_publish(uint64_t id, const char *service, const char *port);
void hf_job_request_unpublish(uint64_t id, const char *service, const char *port);

/* Looks up the port name of a published service, and returns whether there is one. This is not a job request: this
 * node's daemon replies directly, after asking the coordinator if necessary. */
bool hf_daemon_look_up(const char *service, char *port, size_t port_size);

struct hf_checkpoint_commit {
    const char *name;
    uint64_t floor;                    /* the highest version number on disk; the new version's must exceed it */
    struct iovec metadata;             /* the job's command and input files, encoded; or empty */
    bool is_ours;                      /* the checkpoint directory holds no other job's checkpoint of this name */
    const struct hf_receipt *receipts; /* by rank */
    size_t ranks;
};

/* Makes the parts that were stored under `id` the checkpoint's newest version. */
void hf_job_request_commit(uint64_t id, struct hf_runs group, const struct hf_checkpoint_commit *commit);

void hf_job_request_delete_checkpoint(uint64_t id, const char *name);

/* Asks the coordinator to refuse the job request `id`, unless it is already decided. The group's hf_answer then has
 * this `error_class`, `refusal` and `count`. */
void hf_job_request_abort(uint64_t id, struct hf_runs group, int error_class, const char *refusal, uint32_t count);

/* Sends a job request that changes nothing, in order to synchronise the daemons. When the answer arrives, all of the
 * job's daemons know every fact that this node's daemon knew at the time of the request. */
void hf_job_request_sync(uint64_t id);

struct hf_answer {
    uint32_t first_proc, count; /* the new processes; a refused spawn still has the count that it asked for */
    uint64_t context;           /* for a spawn: the intercommunicator's context id */
    uint64_t version;           /* for a commit: the checkpoint's new version number */
    int error_class;            /* the class that a rank passed to hf_job_request_abort, or 0 */
    char refusal[];             /* why the request was refused; empty if it was granted */
};

/* Whether the answer to `id` has arrived. It can arrive before this process makes the request, since another process of
 * the group may have made it first. */
bool hf_job_request_is_answered(uint64_t id);

/* Waits for the answer, which the caller frees. */
struct hf_answer *hf_job_request_await(uint64_t id);

/* Returns MPI_SUCCESS if the request was granted. Otherwise fails with `answer->error_class`, or with the error class
 * `refused` if that field is 0. */
int hf_answer_error(const struct hf_answer *answer, int refused);
