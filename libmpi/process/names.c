/* MPI_Publish_name, MPI_Unpublish_name and MPI_Lookup_name. The daemons store the names for all of a user's jobs. */
#include <stdlib.h>
#include <string.h>

#include "libmpi/client/job_requests.h"
#include "libmpi/process/process.h"

enum { LONGEST_NAME = 4096 };

static int check_name(const char *service, int error)
{
    size_t length = strnlen(service, LONGEST_NAME + 1);
    return length && length <= LONGEST_NAME ? MPI_SUCCESS
                                            : hf_fail(error, "a service name has from 1 to %d bytes", LONGEST_NAME);
}

static int change(void (*request)(uint64_t id, const char *service, const char *port), const char *service,
                  const char *port)
{
    HF_TRY(check_name(service, MPI_ERR_SERVICE));
    if (!*port || strnlen(port, MPI_MAX_PORT_NAME) == MPI_MAX_PORT_NAME)
        return hf_fail(MPI_ERR_PORT, "a port name has from 1 to %d bytes", MPI_MAX_PORT_NAME - 1);
    uint64_t id = hf_context_propose();
    request(id, service, port);
    struct hf_answer *answer = hf_job_request_await(id);
    int error = hf_answer_error(answer, MPI_ERR_SERVICE);
    free(answer);
    return error;
}

int hf_publish_name(const char *service, const char *port)
{
    return change(hf_job_request_publish, service, port);
}

int hf_unpublish_name(const char *service, const char *port)
{
    return change(hf_job_request_unpublish, service, port);
}

int hf_lookup_name(const char *service, char *port)
{
    HF_TRY(check_name(service, MPI_ERR_NAME));
    if (hf_daemon_look_up(service, port, MPI_MAX_PORT_NAME))
        return MPI_SUCCESS;
    return hf_fail(MPI_ERR_NAME, "no process that this one can reach has published '%s'", service);
}
