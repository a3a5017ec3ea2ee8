#include "libmpi/client/job_requests.h"

#include <stdio.h>
#include <stdlib.h>

#include "libmpi/client/messages.h"
#include "libmpi/progress/progress.h"
#include "proto/base/crash_point.h"
#include "proto/base/map.h"

#define JOB_REQUEST(CASE, ...) \
    HF_MESSAGE(JobRequest, job_request, .body_case = HF__JOB_REQUEST__BODY_##CASE, __VA_ARGS__)

enum { SPAWN_LIMIT_BYTES = 8 * HF_MIB };

static struct hf_map answers;

static void send_request(Hf__JobRequest *request, struct hf_runs group)
{
    request->proc = hf_state.proc;
    request->group = group.values;
    request->n_group = group.count;
    hf_daemon_send(HF_RANK_REQUEST(JOB_REQUEST, .job_request = request));
    hf_runs_clear(&group);
}

static struct hf_runs alone(void)
{
    struct hf_runs group = {0};
    hf_runs_add(&group, hf_state.proc, 1);
    return group;
}

int hf_job_request_spawn(uint64_t id, struct hf_runs group, const struct hf_spawned_program *programs, size_t count,
                         uint64_t context)
{
    Hf__Spawn *spawn = HF_MESSAGE(Spawn, spawn, .context = context, .proc_shift = hf_state.proc_shift,
                                  .job = hf_state.is_renumbered ? hf_state.job : 0, .job_number = hf_state.job_number);
    for (const struct hf_spawned_program *program = programs; program < programs + count; program++)
        *HF_APPEND(spawn->apps, spawn->n_apps) = HF_NEW_MESSAGE(
            App, app, .ranks = program->ranks, .directory = program->directory, .n_argv = program->argc,
            .argv = program->argv, .n_environment = program->variable_count, .environment = program->environment,
            .n_hosts = program->host_count, .hosts = program->hosts);
    bool fits = protobuf_c_message_get_packed_size(&spawn->base) <= SPAWN_LIMIT_BYTES;
    if (fits) {
        HF_CRASH_POINT("spawn.leading");
        hf_daemon_share_output();
        send_request(JOB_REQUEST(SPAWN, .id = id, .spawn = spawn), group);
    } else {
        hf_runs_clear(&group);
    }
    for (size_t i = 0; i < spawn->n_apps; i++)
        free(spawn->apps[i]);
    free(spawn->apps);
    return fits ? MPI_SUCCESS
                : hf_fail(MPI_ERR_SPAWN, "the programs' arguments and environments are above %d MiB together",
                          SPAWN_LIMIT_BYTES / HF_MIB);
}

void hf_job_request_repair(uint64_t id, struct hf_runs group, const uint32_t *gone, size_t count)
{
    Hf__Repair *repair = HF_MESSAGE(Repair, repair, .n_gone = count, .gone = (uint32_t *)gone);
    send_request(JOB_REQUEST(REPAIR, .id = id, .repair = repair), group);
}

void hf_job_request_publish(uint64_t id, const char *service, const char *port)
{
    Hf__Service *entry = HF_MESSAGE(Service, service, .name = (char *)service, .port = (char *)port);
    send_request(JOB_REQUEST(PUBLISH, .id = id, .publish = entry), alone());
}

void hf_job_request_unpublish(uint64_t id, const char *service, const char *port)
{
    Hf__Service *entry = HF_MESSAGE(Service, service, .name = (char *)service, .port = (char *)port);
    send_request(JOB_REQUEST(UNPUBLISH, .id = id, .unpublish = entry), alone());
}

bool hf_daemon_look_up(const char *service, char *port, size_t port_size)
{
    hf_daemon_send(HF_RANK_REQUEST(LOOK_UP, .look_up = (char *)service));
    Hf__Notice *notice = hf_daemon_receive(NULL);
    bool found = *notice->service->port;
    if (found)
        snprintf(port, port_size, "%s", notice->service->port);
    hf_message_free(notice);
    return found;
}

/* Lists in `message` each checkpoint part's size and the nodes that hold it. To keep the message short, consecutive
 * ranks with the same nodes share an entry, and if all parts have the same size, it is sent once. */
static void list_parts(Hf__Commit *message, const struct hf_receipt *parts, size_t ranks)
{
    size_t copies = 1;
    bool sizes_differ = false;
    for (size_t rank = 0; rank < ranks; rank++) {
        sizes_differ |= parts[rank].size != parts[0].size;
        message->is_for_disk &= !parts[rank].is_saving;
        for (size_t k = copies; k < HF_HOLDER_LIMIT; k++)
            copies = parts[rank].holders[k] ? k + 1 : copies;
    }
    for (size_t rank = 0; rank < ranks; rank++) {
        if (!rank || parts[rank].needed != parts[rank - 1].needed ||
            memcmp(parts[rank].holders, parts[rank - 1].holders, sizeof parts->holders)) {
            (void)HF_APPEND(message->ends, message->n_ends);
            *HF_APPEND(message->needed, message->n_needed) = parts[rank].needed;
            for (size_t k = 0; k < copies; k++)
                *HF_APPEND(message->holders, message->n_holders) = parts[rank].holders[k];
        }
        message->ends[message->n_ends - 1] = (uint32_t)rank + 1;
    }
    for (size_t rank = 0; rank < (sizes_differ ? ranks : 1); rank++)
        *HF_APPEND(message->sizes, message->n_sizes) = parts[rank].size;
}

void hf_job_request_commit(uint64_t id, struct hf_runs group, const struct hf_checkpoint_commit *commit)
{
    Hf__Commit *message =
        HF_MESSAGE(Commit, commit, .name = (char *)commit->name, .floor = commit->floor, .is_ours = commit->is_ours,
                   .is_for_disk = true, .metadata = {commit->metadata.iov_len, commit->metadata.iov_base});
    list_parts(message, commit->receipts, commit->ranks);
    send_request(JOB_REQUEST(COMMIT, .id = id, .commit = message), group);
    free(message->sizes);
    free(message->ends);
    free(message->needed);
    free(message->holders);
}

void hf_job_request_delete_checkpoint(uint64_t id, const char *name)
{
    send_request(JOB_REQUEST(DELETE_CHECKPOINT, .id = id, .delete_checkpoint = (char *)name), alone());
}

void hf_job_request_abort(uint64_t id, struct hf_runs group, int error_class, const char *refusal, uint32_t count)
{
    Hf__Answer *answer =
        HF_MESSAGE(Answer, answer, .error_class = (uint32_t)error_class, .count = count, .refusal = (char *)refusal);
    send_request(JOB_REQUEST(GIVE_UP, .id = id, .give_up = answer), group);
}

void hf_job_request_sync(uint64_t id)
{
    hf_job_request_abort(id, alone(), MPI_SUCCESS, "", 0);
}

static void on_answer(const Hf__Notice *notice)
{
    const Hf__Answer *message = notice->answer;
    size_t refusal_size = strlen(message->refusal) + 1;
    struct hf_answer *answer = hf_allocate(sizeof *answer + refusal_size);
    *answer = (struct hf_answer){message->first_proc, message->count, message->context, message->version,
                                 (int)message->error_class};
    memcpy(answer->refusal, message->refusal, refusal_size);
    hf_map_put(&answers, message->job_request, answer);
}

HF_AT_LOAD static void subscribe(void)
{
    hf_daemon_subscribe(HF__NOTICE__BODY_ANSWER, on_answer);
}

bool hf_job_request_is_answered(uint64_t id)
{
    return hf_map_get(&answers, id);
}

struct hf_answer *hf_job_request_await(uint64_t id)
{
    hf_progress_expect_daemon(true);
    hf_state.unsaveable_calls++;
    HF_WAIT_UNTIL(hf_job_request_is_answered(id), NULL);
    hf_state.unsaveable_calls--;
    hf_progress_expect_daemon(false);
    return hf_map_remove(&answers, id);
}

int hf_answer_error(const struct hf_answer *answer, int refused)
{
    if (!*answer->refusal)
        return MPI_SUCCESS;
    return hf_fail(answer->error_class ? answer->error_class : refused, "%s", answer->refusal);
}
