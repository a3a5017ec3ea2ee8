/* Asking the daemons for a change to the job, such as a spawn or a commit. Several members of a group may make requests
 * with the same id. The coordinator decides on one of them, and every member gets the same answer, whoever dies.
 *
 * The calls free `group`. One without a group is for this process alone. */
#pragma once

#include <sys/uio.h>

#include "libmpi/client/checkpoints.h"
#include "proto/base/procs.h"

struct hf_spawned_program {
    uint32_t ranks;
    char *directory;
    char **argv, **environment, **hosts; /* no hosts means any */
    size_t argc, variable_count, host_count;
};

/* `context` is for the intercommunicator. Fails, and asks nothing, if the programs are too large to send. */
int hf_job_request_spawn(uint64_t id, struct hf_runs group, const struct hf_spawned_program *programs, size_t count,
                         uint64_t context);

/* Asks for replacements of the members in `gone`, which are in rank order. */
void hf_job_request_repair(uint64_t id, struct hf_runs group, const uint32_t *gone, size_t count);

void hf_job_request_publish(uint64_t id, const char *service, const char *port);
void hf_job_request_unpublish(uint64_t id, const char *service, const char *port);

/* Not a job request: this node's daemon answers at once. Returns whether the service is published. */
bool hf_daemon_look_up(const char *service, char *port, size_t port_size);

struct hf_checkpoint_commit {
    const char *name;
    uint64_t floor;                     /* the new version's number must be above this one, which is on disk */
    struct iovec metadata;              /* from hf_provenance_pass_on, or empty */
    const struct hf_stored_part *parts; /* by rank */
    size_t ranks;
};

/* Makes the parts that were stored under `id` the checkpoint's newest version. */
void hf_job_request_commit(uint64_t id, struct hf_runs group, const struct hf_checkpoint_commit *commit);

/* Proposes that the request with this id fail, with this answer. */
void hf_job_request_abort(uint64_t id, struct hf_runs group, int error_class, const char *refusal, uint32_t count);

/* Changes nothing. Its answer comes once every daemon has all the job's events that this node's daemon had. */
void hf_job_request_sync(uint64_t id);

struct hf_answer {
    uint32_t first_proc, count; /* the new processes; a refused spawn still has the count that it asked for */
    uint64_t context;           /* of a spawn */
    uint64_t version;           /* of a commit */
    int error_class;            /* of an abort, or 0 */
    char refusal[];             /* empty if the request was granted */
};

/* The answer may come before this process has made the request. */
bool hf_job_request_is_answered(uint64_t id);

/* Waits for the answer, which the caller frees. */
struct hf_answer *hf_job_request_await(uint64_t id);

/* MPI_SUCCESS, the error of an abort, or `refused`. */
int hf_answer_error(const struct hf_answer *answer, int refused);
