/* Publishing ports under names. The daemons hold them, for the user's jobs. */
#include <stdio.h>
#include <string.h>

#include "libmpi/process/job_request.h"
#include "libmpi/process/process.h"

enum { LONGEST_NAME = 4096 };

static int check_name(const char *service, int error)
{
    size_t length = strnlen(service, LONGEST_NAME + 1);
    return length && length <= LONGEST_NAME ? MPI_SUCCESS
                                            : hf_fail(error, "a service name has from 1 to %d bytes", LONGEST_NAME);
}

static int change(Hf__JobRequest *job_request, const char *service, const char *port)
{
    HF_TRY(check_name(service, MPI_ERR_SERVICE));
    if (!*port || strnlen(port, MPI_MAX_PORT_NAME) == MPI_MAX_PORT_NAME)
        return hf_fail(MPI_ERR_PORT, "a port name has from 1 to %d bytes", MPI_MAX_PORT_NAME - 1);
    job_request->id = hf_context_propose();
    hf_job_request_make(job_request, NULL);
    Hf__Answer *answer = hf_job_request_await(job_request->id);
    int error = hf_answer_error(answer, MPI_ERR_SERVICE);
    hf_message_free(answer);
    return error;
}

int hf_publish_name(const char *service, const char *port)
{
    Hf__Service *entry = HF_MESSAGE(Service, service, .name = (char *)service, .port = (char *)port);
    return change(HF_JOB_REQUEST(PUBLISH, .publish = entry), service, port);
}

int hf_unpublish_name(const char *service, const char *port)
{
    Hf__Service *entry = HF_MESSAGE(Service, service, .name = (char *)service, .port = (char *)port);
    return change(HF_JOB_REQUEST(UNPUBLISH, .unpublish = entry), service, port);
}

int hf_lookup_name(const char *service, char *port)
{
    HF_TRY(check_name(service, MPI_ERR_NAME));
    hf_daemon_send(HF_RANK_REQUEST(LOOK_UP, .look_up = (char *)service));
    Hf__Notice *notice = hf_daemon_receive(NULL);
    bool found = *notice->service->port;
    if (found)
        snprintf(port, MPI_MAX_PORT_NAME, "%s", notice->service->port);
    hf_message_free(notice);
    return found ? MPI_SUCCESS
                 : hf_fail(MPI_ERR_NAME, "no process that this one can reach has published '%s'", service);
}
