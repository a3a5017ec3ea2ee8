#include "libmpi/client/singleton.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "control.pb-c.h"
#include "libmpi/base/error.h"
#include "libmpi/client/helper.h"
#include "proto/wire/message.h"
#include "proto/wire/socket.h"
#include "proto/wire/version.h"

static Hf__Reply *ask(int channel, const Hf__Request *request, Hf__Reply__BodyCase expected)
{
    struct hf_buffer buffer = {0};
    Hf__Reply *reply = NULL;
    if (hf_unix_send_message(channel, request, NULL, 0))
        reply = hf_unix_receive_message(channel, &hf__reply__descriptor, &buffer, NULL);
    hf_buffer_clear(&buffer);
    if (reply && reply->body_case == expected)
        return reply;
    hf_message_free(reply);
    return NULL;
}

/* Warns if srun started several tasks without PMIx or PMI, which makes each a separate job of one rank. This is only a
 * warning, since the user may want independent tasks. */
static void warn_of_other_tasks(void)
{
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS"), *task = getenv("SLURM_PROCID");
    long count = tasks ? strtol(tasks, NULL, 10) : 0;
    if (count > 1 && task && !strcmp(task, "0"))
        fprintf(stderr, "holdfast: each of srun's %ld tasks is a job of one rank; srun --mpi=pmix makes them one job\n",
                count);
}

int hf_singleton_start(char identity[HF_IDENTITY_BYTES])
{
    warn_of_other_tasks();
    int channel, error = MPI_SUCCESS;
    HF_TRY(hf_helper_start((char *[]){"holdfastd", "--private", "--background", NULL}, true, &channel));
    Hf__App *app = HF_MESSAGE(App, app, .n_argv = 1, .argv = &program_invocation_name, .ranks = 1);
    Hf__JobSpec *spec = HF_MESSAGE(JobSpec, job_spec, .n_apps = 1, .apps = &app, .singleton = true,
                                   .binding = HF__BINDING__BINDING_NONE);
    Hf__Reply *ready = ask(channel, HF_REQUEST(SETUP, .setup = HF_MESSAGE(Setup, setup, )), HF__REPLY__BODY_READY);
    Hf__Reply *job = ready ? ask(channel, HF_REQUEST(SUBMIT, .submit = spec), HF__REPLY__BODY_ACCEPTED) : NULL;
    if (job)
        snprintf(identity, HF_IDENTITY_BYTES, "%" PRIx64 ":0:%s", job->accepted->job, ready->ready->socket);
    else
        error = hf_fail(MPI_ERR_OTHER, "the private daemon did not start");
    hf_message_free(ready);
    hf_message_free(job);
    return error;
}
