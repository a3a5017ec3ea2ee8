/* Running schedules, and ending them when a rank of the communicator dies or the communicator is revoked. */
#include <stdlib.h>

#include "libmpi/client/connected.h"
#include "libmpi/client/daemon.h"
#include "libmpi/coll/giving_up.h"
#include "libmpi/progress/progress.h"
#include "libmpi/progress/progress_thread.h"
#include "proto/base/crash_point.h"

enum { SPARE_LIMIT = 1024, LONG_BYTES = 64 * HF_KIB };

struct hf_step_transfer {
    struct hf_transfer transfer;
    struct hf_step_transfer *next;
    struct absorption *absorption; /* kept once it has been needed */
};

struct absorption {
    struct hf_datatype type;
    struct hf_data own;
    hf_kernel *kernel;
};

static struct hf_list running = HF_LIST_INIT(running), runnable = HF_LIST_INIT(runnable);
static struct hf_step_transfer *spares;
static size_t spare_count;
static const struct hf_confirmer *confirmer;

static void make_runnable(struct hf_schedule *schedule)
{
    if (!schedule->advancing && hf_list_empty(&schedule->runnable))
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

uint64_t hf_collective_of(const struct hf_request *transfer)
{
    const struct hf_schedule *schedule = transfer->on_complete == on_transfer_complete ? transfer->listener : NULL;
    return schedule && schedule->number != HF_AGREEMENT_NUMBER ? schedule->number + 1 : 0;
}

void hf_schedule_pause(struct hf_schedule *schedule)
{
    schedule->transfers_pending++;
}

void hf_schedule_unpause(struct hf_schedule *schedule)
{
    if (!--schedule->transfers_pending)
        make_runnable(schedule);
}

static struct hf_step_transfer *make_transfer(void)
{
    static const struct hf_request_class class;
    struct hf_step_transfer *made = hf_allocate(sizeof *made);
    hf_request_init(&made->transfer.request, &class, NULL);
    made->transfer.request.on_complete = on_transfer_complete;
    return made;
}

/* Adds a send or receive to the schedule's pending transfers. `source`, by which messages are matched, is the sender's
 * process id. The sender's rank would be ambiguous, since each team and each group of an intercommunicator numbers its
 * ranks from 0. */
static inline struct hf_transfer *add_transfer(struct hf_schedule *schedule, const struct hf_step *step,
                                               uint32_t source)
{
    struct hf_step_transfer *added = spares;
    if (HF_LIKELY(added)) {
        spares = added->next;
        spare_count--;
    } else {
        added = make_transfer();
    }
    added->next = schedule->transfers;
    schedule->transfers = added;
    schedule->transfers_pending++;
    struct hf_transfer *transfer = &added->transfer;
    transfer->request.complete = false;
    transfer->request.listener = schedule;
    transfer->data = step->cursor;
    transfer->inbox = schedule->comm->collective;
    transfer->peer = step->peer;
    transfer->entry.source = (int)source;
    transfer->entry.tag = schedule->tag;
    return transfer;
}

/* Shared memory delivers whole cache lines, and so whole elements. */
static void absorb(const struct hf_cursor *cursor, const char *flat, size_t size)
{
    const struct absorption *absorption = (const struct absorption *)cursor->type;
    absorption->kernel(hf_offset(absorption->own.buffer, (MPI_Count)cursor->position), flat,
                       cursor->base + cursor->position, size / (size_t)absorption->own.type->size);
}

static void start_absorbing(struct hf_schedule *schedule, const struct hf_step *step)
{
    struct hf_transfer *transfer = add_transfer(schedule, step, hf_proc_export(step->peer->proc));
    struct absorption **absorption = &((struct hf_step_transfer *)transfer)->absorption;
    if (!*absorption)
        *absorption = hf_duplicate(&(struct absorption){.type = *HF_TYPE(MPI_BYTE)}, sizeof **absorption);
    (*absorption)->type.absorb = absorb;
    (*absorption)->own = step->data;
    (*absorption)->kernel = step->absorber;
    transfer->data.type = &(*absorption)->type;
    hf_transfer_receive(transfer);
}

static inline void reclaim_transfers(struct hf_schedule *schedule)
{
    for (struct hf_step_transfer *done; (done = schedule->transfers);) {
        schedule->transfers = done->next;
        if (HF_UNLIKELY(schedule->fault))
            hf_transfer_abort(&done->transfer, schedule->fault);
        if (HF_UNLIKELY(spare_count == SPARE_LIMIT)) {
            free(done->absorption);
            free(done);
            continue;
        }
        done->next = spares;
        spares = done;
        spare_count++;
    }
}

static void note_error(struct hf_schedule *schedule, int error)
{
    if (!schedule->error)
        schedule->error = error;
}

static void reduce(const struct hf_step *step)
{
    hf_op_apply(step->op, step->in, step->data.buffer, step->data.count, step->data.type);
}

/* Returns whether this thread may run the user-defined reduction of step `next` now. For a blocking collective it may
 * not, and the step is handed to the thread that called the collective: this may be another thread, polling while it
 * holds a lock that the user's function needs. */
static bool prepare_for_user(struct hf_schedule *schedule, size_t next)
{
    if (schedule->form.request) {
        hf_progress_hand_over();
        return true;
    }
    schedule->next = next;
    schedule->request.error = HF_SCHEDULE_NEEDS_CALLER;
    schedule->request.complete = hf_news = true;
    return false;
}

/* Runs the schedule's remaining steps. Returns false if it must stop to wait, either for transfers, or for the thread
 * that called the collective to run a user-defined reduction. */
static inline bool run_steps(struct hf_schedule *schedule)
{
    size_t next = schedule->next;
    for (; HF_LIKELY(!schedule->fault) && next < schedule->step_count; next++) {
        const struct hf_step *step = &schedule->steps[next];
        switch (step->kind) {
        case HF_STEP_SEND:
            if (!hf_send_now(step->peer, schedule->comm->collective, (int)hf_proc_export(hf_state.proc), schedule->tag,
                             &step->cursor))
                hf_transfer_send(add_transfer(schedule, step, hf_proc_export(hf_state.proc)), 0);
            break;
        case HF_STEP_ABSORB:
            start_absorbing(schedule, step);
            break;
        case HF_STEP_RECEIVE:
            hf_transfer_receive(add_transfer(schedule, step, hf_proc_export(step->peer->proc)));
            break;
        case HF_STEP_FENCE:
            HF_CRASH_POINT("collective.midway");
            schedule->next = next;
            if (schedule->transfers_pending)
                return false;
            reclaim_transfers(schedule);
            break;
        case HF_STEP_COPY:
            note_error(schedule, hf_data_copy(step->from, step->data));
            break;
        case HF_STEP_KERNEL:
            step->kernel(step->left, step->right, step->data.buffer, (size_t)step->data.count);
            break;
        case HF_STEP_REDUCE:
            if (hf_state.threaded && !step->op->name && !prepare_for_user(schedule, next))
                return false;
            reduce(step);
            break;
        case HF_STEP_CALL:
            /* Store `next` and reload it afterwards, since the step's function may renumber the steps by calling
             * hf_schedule_forget_past. */
            schedule->next = next;
            note_error(schedule, step->function(step->argument));
            next = schedule->next;
            break;
        }
    }
    schedule->next = next;
    return !schedule->transfers_pending || schedule->fault;
}

static void on_confirmed(struct hf_request *confirmation)
{
    make_runnable(confirmation->listener);
}

static void begin_confirmation(struct hf_schedule *schedule)
{
    /* Set the top bit, so that this agreement's sequence number differs from those of the program's own agreements. */
    uint64_t sequence = (uint64_t)1 << 63 | (schedule->form.persistent ? hf_run_id(schedule) : schedule->number);
    schedule->confirmation = confirmer->begin(schedule->comm, sequence);
    HF_CRASH_POINT("collective.confirming");
    schedule->confirmation->on_complete = on_confirmed;
    schedule->confirmation->listener = schedule;
    if (!schedule->form.request)
        hf_progress_expect_daemon(true);
}

/* For each collective on `comm` that has run all its steps and needs the same outcome at every rank
 * (mpi_error_uniform), starts the agreement on that outcome. Non-persistent collectives start theirs in call order,
 * because an earlier one that is still running could yet be given up, which would fail the later ones too. */
static void confirm_those_done(const struct hf_comm *comm)
{
    bool in_turn = true;
    HF_LIST_EACH (schedule, &running, struct hf_schedule, running) {
        if (schedule->comm != comm || schedule->confirmation)
            continue;
        bool ready = schedule->steps_done && !schedule->fault;
        if (!schedule->form.persistent)
            ready = in_turn &= ready || !schedule->uniform;
        if (ready && schedule->uniform)
            begin_confirmation(schedule);
    }
}

static bool is_confirmed(struct hf_schedule *schedule)
{
    if (!schedule->steps_done) {
        schedule->steps_done = true;
        confirm_those_done(schedule->comm);
    }
    return schedule->confirmation && schedule->confirmation->complete;
}

static void end_confirmation(struct hf_schedule *schedule)
{
    /* If the agreement completed, use its result even if a revoke has arrived too: every rank gets that result. */
    if (schedule->confirmation->complete)
        schedule->fault = schedule->confirmation->error;
    /* If the communicator is revoked, report that instead of a process failure. The agreement also fails when a rank
     * revokes and then finalizes, although no process has died. */
    if (schedule->fault && schedule->comm->collective->revoked)
        schedule->fault = MPIX_ERR_REVOKED;
    if (!schedule->form.request)
        hf_progress_expect_daemon(false);
    confirmer->end(schedule->confirmation);
    schedule->confirmation = NULL;
    /* After a failure, tell the other ranks that this rank will start no more collectives. The current one need not be
     * given up: this rank has already contributed to its agreement, so no rank is waiting for this one. */
    if (schedule->fault)
        hf_schedules_give_up(schedule->comm);
}

static void give_up(struct hf_schedule *schedule)
{
    if (schedule->form.persistent)
        hf_run_note_failed(schedule);
    hf_give_up_from(schedule->comm, schedule->form.persistent ? schedule->comm->collectives_made : schedule->number);
}

static void end_run(struct hf_schedule *schedule)
{
    reclaim_transfers(schedule);
    hf_list_remove(&schedule->running);
    hf_progress_thread_errand(&schedule->errand, false);
    if (HF_UNLIKELY(schedule->confirmation))
        end_confirmation(schedule);
    else if (HF_UNLIKELY(schedule->fault))
        give_up(schedule);
    hf_request_complete(&schedule->request, schedule->fault ? schedule->fault : schedule->error);
}

static void advance(struct hf_schedule *schedule)
{
    schedule->advancing = true;
    if (run_steps(schedule) && (HF_LIKELY(!schedule->uniform) || schedule->fault || is_confirmed(schedule)))
        end_run(schedule);
    else
        schedule->advancing = schedule->request.error == HF_SCHEDULE_NEEDS_CALLER;
}

void hf_schedule_resume(struct hf_schedule *schedule)
{
    schedule->request.complete = false;
    schedule->request.error = MPI_SUCCESS;
    reduce(&schedule->steps[schedule->next++]);
    advance(schedule);
}

/* Leaves a nonblocking collective to the progress thread, if other ranks or long transfers depend on its steps. That
 * thread must not run the program's code. */
static void start_errand(struct hf_schedule *schedule)
{
    size_t bytes = 0;
    bool has_more_rounds = schedule->number == HF_AGREEMENT_NUMBER;
    for (size_t i = 0; i < schedule->step_count; i++) {
        const struct hf_step *step = &schedule->steps[i];
        if (step->kind == HF_STEP_CALL || (step->kind == HF_STEP_REDUCE && !step->op->name))
            return;
        bytes += step->kind <= HF_STEP_RECEIVE ? step->cursor.size : 0;
        has_more_rounds |= step->kind <= HF_STEP_RECEIVE && i > schedule->next;
    }
    hf_progress_thread_errand(&schedule->errand, has_more_rounds || bytes >= LONG_BYTES);
    if (schedule->errand)
        hf_progress_thread_hurry(bytes);
}

int hf_schedule_start(struct hf_request *request)
{
    struct hf_schedule *schedule = (struct hf_schedule *)request;
    hf_daemon_check();
    schedule->runs++;
    schedule->next = schedule->transfers_pending = 0;
    schedule->error = MPI_SUCCESS;
    schedule->steps_done = false;
    schedule->fault = hf_schedule_interruption(schedule);
    if (schedule->form.persistent)
        hf_run_note_started(schedule);
    hf_list_init(&schedule->runnable);
    hf_list_append(&running, &schedule->running);
    advance(schedule);
    if (schedule->form.request && !request->complete && !schedule->uniform)
        start_errand(schedule);
    return MPI_SUCCESS;
}

static bool advance_one_errand(void)
{
    HF_LIST_EACH (schedule, &runnable, struct hf_schedule, runnable) {
        if (schedule->errand) {
            hf_list_remove(&schedule->runnable);
            advance(schedule);
            return true;
        }
    }
    return false;
}

static bool advance_runnable(void)
{
    if (hf_list_empty(&runnable))
        return false;
    if (HF_UNLIKELY(hf_poll_kind == HF_POLL_IN_BACKGROUND))
        return advance_one_errand();
    struct hf_schedule *schedule;
    while ((schedule = HF_LIST_FIRST(&runnable, struct hf_schedule, runnable))) {
        hf_list_remove(&schedule->runnable);
        advance(schedule);
    }
    return true;
}

void hf_schedules_interrupt(struct hf_comm *comm)
{
    HF_LIST_EACH (schedule, &running, struct hf_schedule, running) {
        if (schedule->comm == comm && !schedule->fault && (schedule->fault = hf_schedule_interruption(schedule)))
            make_runnable(schedule);
    }
}

void hf_schedule_describe(const struct hf_request *request, struct hf_waiting *waiting)
{
    const struct hf_schedule *schedule = (const struct hf_schedule *)request;
    waiting->context = schedule->comm->context;
    waiting->collective = schedule->number + 1;
    waiting->kind = HF_WAIT_COLLECTIVE;
    for (const struct hf_step_transfer *each = schedule->transfers; each; each = each->next)
        if (!each->transfer.request.complete)
            waiting->proc = (int32_t)each->transfer.peer->proc;
}

void hf_schedules_confirm_with(const struct hf_confirmer *chosen)
{
    confirmer = chosen;
}

void hf_schedules_start(void)
{
    hf_progress_add(&(struct hf_poller){.poll = advance_runnable});
}
