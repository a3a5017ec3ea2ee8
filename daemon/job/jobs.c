/* The table of jobs, and the routing of events to them. */
#include "daemon/job/jobs.h"

#include <signal.h>
#include <stdlib.h>

#include "daemon/checkpoint/checkpoint.h"
#include "daemon/job/board.h"
#include "daemon/job/data_links.h"
#include "daemon/job/input.h"
#include "daemon/job/order.h"
#include "daemon/job/output.h"
#include "daemon/job/placement.h"
#include "daemon/job/ranks.h"
#include "daemon/job/record.h"
#include "daemon/job/sink.h"
#include "daemon/protocol/broadcast.h"

/* A message that overtook its job's first fact. */
struct early_message {
    struct hf_list link;
    uint64_t from;
    Hf__JobMessage *message;
};

static struct hf_map jobs;
static struct hf_list early_messages = HF_LIST_INIT(early_messages);
static void (*job_listener)(struct hf_job *job);

struct hf_job *hf_job_find(uint64_t id)
{
    return hf_map_get(&jobs, id);
}

void hf_jobs_listen(void (*listener)(struct hf_job *job))
{
    job_listener = listener;
}

void hf_job_publish(uint64_t job, Hf__JobFact *fact)
{
    hf_broadcast_publish(hf_daemon_cluster(),
                         HF_MESSAGE(Fact, fact, .topic = job, .body_case = HF__FACT__BODY_JOB, .job = fact));
}

void hf_job_send(const struct hf_job *job, uint64_t node, Hf__JobMessage *message)
{
    message->job = job->id;
    hf_cluster_send(hf_daemon_cluster(), node, HF_PARCEL(JOB, .job = message));
}

void hf_job_end(const struct hf_job *job, uint32_t status, const char *reason, int signal_number)
{
    Hf__JobEnding *ending = HF_MESSAGE(JobEnding, job_ending, .status = status, .reason = (char *)reason,
                                       .signal = (uint32_t)signal_number);
    hf_job_publish(job->id, HF_JOB_FACT(ENDING, .ending = ending));
}

uint64_t hf_jobs_submit(const Hf__JobSpec *spec, char **problem)
{
    Hf__Launch *launch = hf_place(spec, hf_daemon.cluster->view, problem);
    if (!launch)
        return 0;
    uint8_t secret[HF_SECRET_BYTES];
    hf_random_bytes(secret, sizeof secret);
    /* The programs travel in the launch. */
    Hf__JobSpec settings = *spec;
    settings.n_apps = 0;
    Hf__JobCreated *created =
        HF_MESSAGE(JobCreated, job_created, .spec = &settings, .launch = launch, .secret = {sizeof secret, secret});
    uint64_t id = hf_random_id() >> 16 | (uint64_t)1 << 44;
    hf_job_publish(id, HF_JOB_FACT(CREATED, .created = created));
    hf_message_free(launch);
    return id;
}

static void finish_if_drained(struct hf_job *job)
{
    if (job->finished || job->undrained_count || (job->restarting && !job->ending))
        return;
    job->finished = true;
    hf_ranks_release(job);
    hf_sink_finished(job);
    job_listener(job);
}

static void create(uint64_t id, uint64_t origin, const Hf__JobCreated *created)
{
    struct hf_job *job = hf_record_create(id, origin, created);
    hf_map_put(&jobs, id, job);
    job_listener(job);
    hf_record_view_changed(job);
    hf_sink_view_changed(job);
    HF_LIST_EACH (early, &early_messages, struct early_message, link) {
        if (early->message->job != id)
            continue;
        hf_list_remove(&early->link);
        hf_jobs_receive(early->from, early->message);
        hf_message_free(early->message);
        free(early);
    }
}

void hf_jobs_apply(uint64_t id, uint64_t origin, const Hf__JobFact *fact)
{
    if (fact->body_case == HF__JOB_FACT__BODY_CREATED && !hf_job_find(id))
        create(id, origin, fact->created);
    struct hf_job *job = hf_job_find(id);
    if (!job)
        return;
    hf_record_apply(job, origin, fact);
    finish_if_drained(job);
    hf_order_advance(job);
}

void hf_jobs_receive(uint64_t from, const Hf__JobMessage *message)
{
    struct hf_job *job = hf_job_find(message->job);
    if (!job) {
        struct early_message *early = hf_allocate(sizeof *early);
        *early = (struct early_message){.from = from, .message = hf_message_copy(message)};
        hf_list_append(&early_messages, &early->link);
        return;
    }
    switch (message->body_case) {
    case HF__JOB_MESSAGE__BODY_OUTPUT:
        hf_sink_send(job, HF_REPLY(OUTPUT, .output = message->output));
        break;
    case HF__JOB_MESSAGE__BODY_OUTPUT_TAKEN:
        hf_output_taken(job, message->output_taken->sequence);
        break;
    case HF__JOB_MESSAGE__BODY_INPUT:
        hf_input_write(job, message->input->data);
        break;
    case HF__JOB_MESSAGE__BODY_INPUT_TAKEN:
        hf_sink_send(job, HF_REPLY(INPUT_TAKEN, .input_taken = HF_EMPTY));
        break;
    case HF__JOB_MESSAGE__BODY_LOCATE:
        hf_data_links_locate_for(job, message->locate);
        break;
    case HF__JOB_MESSAGE__BODY_LOCATED:
        hf_data_links_located(job, from, message->located);
        break;
    case HF__JOB_MESSAGE__BODY_DISPUTE:
        hf_data_links_dispute(job, message->dispute);
        break;
    case HF__JOB_MESSAGE__BODY_PART:
        hf_checkpoints_receive(job, from, message->part);
        break;
    case HF__JOB_MESSAGE__BODY_PRESENT:
        hf_order_present(job, from, message->present);
        break;
    default:
        break;
    }
}

void hf_jobs_decided(uint64_t id, const Hf__Vote *decision)
{
    hf_record_decided(hf_job_find(id), decision);
}

uint64_t hf_jobs_find_proc(uint64_t id, uint32_t proc_id, enum hf_fate *fate)
{
    const struct hf_job *job = hf_job_find(id);
    const struct hf_proc *proc = job ? hf_job_proc(job, proc_id) : NULL;
    *fate = HF_FATE_ALIVE;
    if (proc && (proc->lost || proc->retired))
        *fate = HF_FATE_LOST;
    else if (proc && proc->finalized)
        *fate = HF_FATE_FINALIZED;
    return proc ? hf_proc_node(proc) : 0;
}

void hf_jobs_view_changed(void)
{
    HF_MAP_EACH (job, &jobs, struct hf_job) {
        if (job->finished)
            continue;
        hf_record_view_changed(job);
        hf_sink_view_changed(job);
        hf_checkpoints_view_changed(job);
        finish_if_drained(job);
        hf_order_advance(job);
    }
}

void hf_jobs_standing_changed(enum hf_standing standing, const char *reason)
{
    HF_MAP_EACH (job, &jobs, struct hf_job) {
        if (job->finished)
            continue;
        hf_board_renew_lease(job);
        hf_data_links_forgive(job);
        hf_ranks_signal(job, standing == HF_RUNNING ? SIGCONT : standing == HF_PAUSED ? SIGSTOP : SIGKILL);
        hf_sink_send(job, HF_REPLY(EVENT, .event = HF_MESSAGE(Event, event, .text = (char *)reason)));
    }
}

void hf_jobs_tick(void)
{
    HF_MAP_EACH (job, &jobs, struct hf_job) {
        if (job->finished)
            continue;
        hf_board_renew_lease(job);
        hf_data_links_tick(job);
        hf_checkpoints_tick(job);
    }
}

void hf_jobs_flush(void)
{
    hf_board_wake_ranks();
}
