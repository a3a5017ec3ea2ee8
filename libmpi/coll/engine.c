/* Running schedules, and ending them when a member dies or the communicator is revoked. */
#include <stdlib.h>

#include "libmpi/coll/steps.h"
#include "libmpi/runtime/daemon.h"
#include "libmpi/runtime/progress.h"

enum { SPARE_LIMIT = 1024 };

static struct hf_list running = HF_LIST_INIT(running), runnable = HF_LIST_INIT(runnable);
static struct hf_transfer *spares[SPARE_LIMIT];
static size_t spare_count;

/* Names one run of a persistent collective; never 0. */
static uint64_t run_id(const struct hf_schedule *schedule, uint32_t run)
{
    return (uint64_t)schedule->tag << 32 | run;
}

static int interruption(const struct hf_schedule *schedule)
{
    const struct hf_inbox *inbox = schedule->comm->collective;
    if (inbox->revoked)
        return MPIX_ERR_REVOKED;
    if (HF_LIKELY(inbox->given_up_from == UINT64_MAX))
        return MPI_SUCCESS;
    bool spared = schedule->form.persistent ? run_id(schedule, schedule->runs) == inbox->spared_run
                                            : schedule->number < inbox->given_up_from;
    return spared ? MPI_SUCCESS : MPIX_ERR_PROC_FAILED;
}

static void make_runnable(struct hf_schedule *schedule)
{
    if (hf_list_empty(&schedule->runnable))
        hf_list_append(&runnable, &schedule->runnable);
}

static void on_transfer_complete(struct hf_request *request)
{
    struct hf_schedule *schedule = request->listener;
    int *outcome = request->error == MPI_ERR_TRUNCATE ? &schedule->error : &schedule->fault;
    if (HF_UNLIKELY(request->error) && !*outcome)
        *outcome = request->error;
    if (!--schedule->transfers_pending || schedule->fault)
        make_runnable(schedule);
}

static void start_transfer(struct hf_schedule *schedule, struct hf_step *step)
{
    static const struct hf_request_class class;
    struct hf_inbox *inbox = schedule->comm->collective;
    struct hf_cursor data = hf_cursor_of(step->data.buffer, step->data.count, step->data.type);
    bool sending = step->kind == HF_STEP_SEND;
    /* Envelopes name a process, not a rank, so that teams and the sides of an intercommunicator cannot clash. */
    int source = (int)(sending ? hf_state.proc : step->peer->proc);
    step->transfer = NULL;
    if (sending && hf_send_now(step->peer, inbox, source, schedule->tag, &data))
        return;
    struct hf_transfer *transfer = spare_count ? spares[--spare_count] : hf_allocate(sizeof *transfer);
    hf_request_init(&transfer->request, &class, NULL);
    transfer->request.on_complete = on_transfer_complete;
    transfer->request.listener = schedule;
    transfer->data = data;
    transfer->inbox = inbox;
    transfer->peer = step->peer;
    transfer->entry.source = source;
    transfer->entry.tag = schedule->tag;
    step->transfer = transfer;
    schedule->transfers_pending++;
    if (sending)
        hf_transfer_send(transfer, 0);
    else
        hf_transfer_receive(transfer);
}

static struct hf_transfer *transfer_of(const struct hf_step *step)
{
    return step->kind <= HF_STEP_RECEIVE ? step->transfer : NULL;
}

static void reclaim_transfers(struct hf_schedule *schedule)
{
    for (; schedule->fenced < schedule->next; schedule->fenced++) {
        struct hf_transfer *transfer = transfer_of(&schedule->steps[schedule->fenced]);
        if (!transfer)
            continue;
        if (HF_UNLIKELY(schedule->fault))
            hf_transfer_abort(transfer, schedule->fault);
        if (spare_count < SPARE_LIMIT)
            spares[spare_count++] = transfer;
        else
            free(transfer);
    }
}

static void run_step(struct hf_schedule *schedule, struct hf_step *step)
{
    struct hf_cursor from, to;
    int error = MPI_SUCCESS;
    switch (step->kind) {
    case HF_STEP_SEND:
    case HF_STEP_RECEIVE:
        start_transfer(schedule, step);
        break;
    case HF_STEP_FENCE:
        reclaim_transfers(schedule);
        break;
    case HF_STEP_COPY:
        from = hf_cursor_of(step->from.buffer, step->from.count, step->from.type);
        to = hf_cursor_of(step->data.buffer, step->data.count, step->data.type);
        hf_cursor_copy(&to, &from);
        error = from.size > to.size ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
        break;
    case HF_STEP_KERNEL:
        step->kernel(step->left, step->right, step->data.buffer, (size_t)step->data.count);
        break;
    case HF_STEP_REDUCE:
        hf_op_apply(step->op, step->in, step->data.buffer, step->data.count, step->data.type);
        break;
    case HF_STEP_CALL:
        error = step->function(step->argument);
        break;
    }
    if (error && !schedule->error)
        schedule->error = error;
}

static void announce_giving_up(struct hf_comm *comm, uint64_t first_collective, uint64_t spared_run)
{
    struct hf_runs group = hf_comm_runs(comm);
    Hf__Revoke *revoke =
        HF_MESSAGE(Revoke, revoke, .context = comm->context, .n_group = group.count, .group = group.values,
                   .collectives_only = true, .first_collective = first_collective, .spared_run = spared_run);
    hf_daemon_send(HF_RANK_REQUEST(REVOKE, .revoke = revoke));
    free(group.values);
    hf_schedules_note_given_up(comm->context, first_collective, spared_run);
}

static void end_run(struct hf_schedule *schedule)
{
    reclaim_transfers(schedule);
    hf_list_remove(&schedule->running);
    hf_list_remove(&schedule->runnable);
    if (HF_UNLIKELY(schedule->fault) && !interruption(schedule)) {
        if (schedule->form.persistent)
            announce_giving_up(schedule->comm, schedule->comm->collectives_made, run_id(schedule, schedule->runs - 1));
        else
            announce_giving_up(schedule->comm, schedule->number, 0);
    }
    hf_request_complete(&schedule->request, schedule->fault ? schedule->fault : schedule->error);
}

static void advance(struct hf_schedule *schedule)
{
    while (!schedule->fault) {
        bool at_end = schedule->next == schedule->step_count;
        if (schedule->transfers_pending && (at_end || schedule->steps[schedule->next].kind == HF_STEP_FENCE)) {
            hf_list_remove(&schedule->runnable);
            return;
        }
        if (at_end)
            break;
        run_step(schedule, &schedule->steps[schedule->next]);
        schedule->next++;
    }
    end_run(schedule);
}

int hf_schedule_start(struct hf_request *request)
{
    struct hf_schedule *schedule = (struct hf_schedule *)request;
    hf_daemon_check();
    schedule->runs++;
    schedule->next = schedule->fenced = schedule->transfers_pending = 0;
    schedule->error = MPI_SUCCESS;
    schedule->fault = interruption(schedule);
    hf_list_init(&schedule->runnable);
    hf_list_append(&running, &schedule->running);
    advance(schedule);
    return MPI_SUCCESS;
}

static bool advance_runnable(void)
{
    if (hf_list_empty(&runnable))
        return false;
    struct hf_schedule *schedule;
    while ((schedule = HF_LIST_FIRST(&runnable, struct hf_schedule, runnable)))
        advance(schedule);
    return true;
}

void hf_schedules_interrupt(struct hf_comm *comm)
{
    HF_LIST_EACH (schedule, &running, struct hf_schedule, running) {
        if (schedule->comm == comm && !schedule->fault && (schedule->fault = interruption(schedule)))
            make_runnable(schedule);
    }
}

void hf_schedules_note_given_up(uint64_t context, uint64_t first_collective, uint64_t spared_run)
{
    struct hf_inbox *inbox = hf_inbox_for(context + HF_CONTEXT_COLLECTIVE);
    if (!inbox)
        return;
    /* A run is spared only if everyone who gave up had finished it. */
    inbox->spared_run = inbox->given_up_from == UINT64_MAX || inbox->spared_run == spared_run ? spared_run : 0;
    inbox->given_up_from = HF_MIN(inbox->given_up_from, first_collective);
    hf_state.faults_seen = true;
    if (inbox->owner)
        hf_schedules_interrupt(inbox->owner);
}

void hf_schedules_give_up(struct hf_comm *comm)
{
    if (!comm->collective->revoked && comm->collectives_made < comm->collective->given_up_from)
        announce_giving_up(comm, comm->collectives_made, 0);
}

void hf_schedule_describe(const struct hf_request *request, struct hf_waiting *waiting)
{
    const struct hf_schedule *schedule = (const struct hf_schedule *)request;
    waiting->context = schedule->comm->context;
    waiting->collective = schedule->number + 1;
    for (size_t i = schedule->fenced; i < schedule->next; i++) {
        const struct hf_transfer *transfer = transfer_of(&schedule->steps[i]);
        if (transfer && !transfer->request.complete)
            waiting->proc = (int32_t)transfer->peer->proc;
    }
}

void hf_schedules_start(void)
{
    hf_progress_add(&(struct hf_poller){.poll = advance_runnable, .calls_program = true});
}
