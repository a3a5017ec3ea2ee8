/* Builds schedules, the lists of steps that make up collectives. engine.c runs them. */
#include <limits.h>
#include <stdlib.h>

#include "libmpi/base/settings.h"
#include "libmpi/coll/steps.h"
#include "libmpi/message/pull.h"
#include "libmpi/progress/progress.h"

enum {
    SPARE_LIMIT = 16,
    KEPT_STEPS = 1024,
    SHORTEST_ABSORBED_BYTES = 4 * HF_KIB,
    NONBLOCKING_TAG = 1 << 29,
    PERSISTENT_TAG = 1 << 30
};

static struct hf_schedule *spares[SPARE_LIMIT];
static size_t spare_count;

static const struct hf_request_class once_class = {.describe = hf_schedule_describe};
static const struct hf_request_class persistent_class = {.start = hf_schedule_start, .describe = hf_schedule_describe};

static void destroy(struct hf_object *object)
{
    struct hf_schedule *schedule = (struct hf_schedule *)object;
    bool self_contained = !schedule->held_count && !schedule->scratch.block_count && !schedule->build_error;
    schedule->reusable_steps = schedule->call_is_known && self_contained ? schedule->step_count : 0;
    while (schedule->held_count)
        hf_release(schedule->held[--schedule->held_count]);
    if (schedule->scratch.block_count)
        hf_scratch_give_back(&schedule->scratch);
    hf_release(schedule->comm);
    if (spare_count < SPARE_LIMIT && schedule->step_capacity <= KEPT_STEPS) {
        spares[spare_count++] = schedule;
        return;
    }
    free(schedule->held);
    free(schedule->scratch.blocks);
    free(schedule->steps);
    free(schedule);
}

struct hf_team hf_schedule_begin(struct hf_comm *comm, struct hf_form form)
{
    struct hf_schedule *schedule = spare_count ? spares[--spare_count] : hf_allocate(sizeof *schedule);
    hf_request_init(&schedule->request, form.persistent ? &persistent_class : &once_class, destroy);
    schedule->request.owner = &comm->object;
    schedule->comm = hf_retain(comm);
    schedule->form = form;
    schedule->number = comm->collectives_made++;
    /* A persistent collective uses this tag for every MPI_Start. Its messages therefore match even if ranks start
     * several persistent collectives in different orders. */
    schedule->tag = (int)((schedule->number - comm->nonblocking_collectives_made) % NONBLOCKING_TAG) |
                    (form.persistent ? PERSISTENT_TAG : 0);
    /* Nonblocking collectives are matched apart from the others. Some programs order the two kinds differently at each
     * rank, which the standard forbids and other libraries allow. */
    if (form.request && !form.persistent)
        schedule->tag = (int)(comm->nonblocking_collectives_made++ % NONBLOCKING_TAG) | NONBLOCKING_TAG;
    schedule->runs = 0;
    schedule->uniform = comm->uniformity == HF_UNIFORM_COLL;
    schedule->build_error = MPI_SUCCESS;
    schedule->step_count = 0;
    schedule->call_is_known = false;
    schedule->scratch.taken = (struct hf_scratch_mark){0};
    return hf_team_of(schedule, comm->group);
}

struct hf_team hf_schedule_begin_agreement(struct hf_comm *comm, uint64_t sequence, struct hf_form form)
{
    struct hf_team team = hf_schedule_begin(comm, form);
    comm->collectives_made--;
    comm->nonblocking_collectives_made -= form.request != NULL;
    team.schedule->number = HF_AGREEMENT_NUMBER;
    team.schedule->tag = (int)(sequence % PERSISTENT_TAG) | INT_MIN;
    team.schedule->uniform = false;
    return team;
}

bool hf_schedule_reuse(struct hf_schedule *schedule, const struct hf_call *call)
{
    const struct hf_call *last = &schedule->call;
    /* An address may be in host memory at one call, and on a GPU at the next. */
    if (HF_UNLIKELY(hf_gpu_supported) && call->data.type &&
        (hf_data_is_on_gpu(call->in, call->data.count, call->data.type) ||
         hf_data_is_on_gpu(call->data.buffer, call->data.count, call->data.type)))
        return false;
    schedule->call_is_known = true;
    if (schedule->reusable_steps && schedule->call_context == schedule->comm->context &&
        schedule->call_settings == hf_settings.changes && last->collective == call->collective &&
        last->root == call->root && last->in == call->in && last->data.buffer == call->data.buffer &&
        last->data.count == call->data.count && last->data.type == call->data.type && last->op == call->op) {
        schedule->step_count = schedule->reusable_steps;
        return true;
    }
    schedule->call = *call;
    schedule->call_context = schedule->comm->context;
    schedule->call_settings = hf_settings.changes;
    /* Hold any derived datatype or user-defined op, because destroy() does not keep the steps of a schedule that holds
     * objects. Such steps must not be reused: the object may be freed and another created at its address, which the
     * comparison above would take for the same one. */
    if (call->data.type)
        hf_schedule_hold(schedule, call->data.type);
    if (call->op)
        hf_schedule_hold(schedule, call->op);
    return false;
}

struct hf_team hf_schedule_peers(struct hf_schedule *schedule)
{
    return hf_team_of(schedule, schedule->comm->peers);
}

void hf_schedule_make_uniform(struct hf_schedule *schedule)
{
    schedule->uniform = true;
}

void hf_schedule_hold(struct hf_schedule *schedule, const void *object)
{
    if (!((const struct hf_object *)object)->predefined &&
        (!schedule->held_count || schedule->held[schedule->held_count - 1] != object))
        *HF_APPEND(schedule->held, schedule->held_count) = hf_retain(object);
}

static struct hf_step *add_step(struct hf_schedule *schedule, enum hf_step_kind kind)
{
    if (HF_UNLIKELY(schedule->step_count == schedule->step_capacity)) {
        schedule->step_capacity = HF_MAX(schedule->step_capacity * 2, 16);
        schedule->steps = hf_reallocate(schedule->steps, schedule->step_capacity, sizeof *schedule->steps);
    }
    struct hf_step *step = &schedule->steps[schedule->step_count++];
    step->kind = kind;
    return step;
}

static struct hf_step *add_data_step(struct hf_schedule *schedule, enum hf_step_kind kind, struct hf_data data)
{
    struct hf_step *step = add_step(schedule, kind);
    step->data = data;
    hf_schedule_hold(schedule, data.type);
    return step;
}

static inline struct hf_peer *peer_at(const struct hf_team *team, int rank)
{
    int before_wrap = team->group->size - team->shift;
    return hf_peer_of(hf_group_proc(team->group, rank < before_wrap ? rank + team->shift : rank - before_wrap));
}

static inline void add_transfer(const struct hf_team *team, enum hf_step_kind kind, int rank, struct hf_data data)
{
    struct hf_step *step = add_step(team->schedule, kind);
    step->peer = peer_at(team, rank);
    step->cursor = hf_cursor_of(data.buffer, data.count, data.type);
    if (step->cursor.type)
        hf_schedule_hold(team->schedule, step->cursor.type);
}

void hf_team_send(const struct hf_team *team, int rank, struct hf_data data)
{
    add_transfer(team, HF_STEP_SEND, rank, data);
}

void hf_team_receive(const struct hf_team *team, int rank, struct hf_data data)
{
    add_transfer(team, HF_STEP_RECEIVE, rank, data);
}

bool hf_team_can_absorb(const struct hf_team *team, int rank, struct hf_data data, const struct hf_op *op)
{
    MPI_Count width = data.type->size;
    return hf_bytes(data) >= SHORTEST_ABSORBED_BYTES && data.type->dense && HF_CACHE_PAIR / 2 % width == 0 &&
           hf_op_kernel(op, data.type) && !peer_at(team, rank)->remote && !hf_pull_is_always_faster();
}

void hf_team_absorb(const struct hf_team *team, int rank, const void *left, struct hf_data out, const struct hf_op *op)
{
    add_transfer(team, HF_STEP_ABSORB, rank, out);
    struct hf_step *step = &team->schedule->steps[team->schedule->step_count - 1];
    step->data = HF_DATA(left, out.count, out.type);
    step->absorber = hf_op_kernel(op, out.type);
}

void hf_schedule_fence(struct hf_schedule *schedule)
{
    if (schedule->step_count && schedule->steps[schedule->step_count - 1].kind != HF_STEP_FENCE)
        add_step(schedule, HF_STEP_FENCE);
}

void hf_schedule_copy(struct hf_schedule *schedule, struct hf_data from, struct hf_data to)
{
    add_data_step(schedule, HF_STEP_COPY, to)->from = from;
    hf_schedule_hold(schedule, from.type);
}

void hf_schedule_combine(struct hf_schedule *schedule, const void *left, const void *right, struct hf_data out,
                         const struct hf_op *op)
{
    hf_kernel *kernel = hf_op_kernel(op, out.type);
    struct hf_step *step;
    if (HF_LIKELY(kernel)) {
        step = add_step(schedule, HF_STEP_KERNEL);
        step->data = out;
        step->left = left;
        step->right = right;
        step->kernel = kernel;
        return;
    }
    /* This op and type have no built-in loop, so the reduction works like an MPI_User_function, and overwrites its
     * right operand. If `out` is another buffer, the data is copied there before or after the reduction. */
    struct hf_data operand = HF_DATA(right, out.count, out.type), inout = out.buffer == left ? operand : out;
    hf_schedule_copy_unless_there(schedule, operand, inout);
    step = add_data_step(schedule, HF_STEP_REDUCE, inout);
    step->in = left;
    step->op = op;
    hf_schedule_hold(schedule, op);
    hf_schedule_copy_unless_there(schedule, inout, out);
}

void hf_schedule_reduce(struct hf_schedule *schedule, const void *in, struct hf_data inout, const struct hf_op *op)
{
    hf_schedule_combine(schedule, in, inout.buffer, inout, op);
}

void hf_schedule_call(struct hf_schedule *schedule, int (*function)(void *argument), void *argument)
{
    hf_schedule_fence(schedule);
    struct hf_step *step = add_step(schedule, HF_STEP_CALL);
    step->function = function;
    step->argument = argument;
}

static int explain(const struct hf_schedule *schedule)
{
    if (schedule->request.error == MPI_ERR_TRUNCATE)
        return hf_fail(MPI_ERR_TRUNCATE, "a rank sent more data than this one's counts and types describe");
    return hf_comm_explain(schedule->comm, schedule->request.error);
}

static __attribute__((noinline)) int finish_slowly(struct hf_schedule *schedule)
{
    struct hf_request *request = &schedule->request;
    while (request->error == HF_SCHEDULE_NEEDS_CALLER) {
        hf_schedule_resume(schedule);
        HF_WAIT_FOR(request, false);
    }
    return request->error ? explain(schedule) : MPI_SUCCESS;
}

void hf_schedule_forget_past(struct hf_schedule *schedule)
{
    while (schedule->held_count)
        hf_release(schedule->held[--schedule->held_count]);
    schedule->steps[0] = schedule->steps[schedule->next];
    schedule->step_count = 1;
    schedule->next = 0;
}

int hf_schedule_finish(struct hf_schedule *schedule)
{
    struct hf_request *request = &schedule->request;
    int error = schedule->build_error;
    if (!error && !schedule->form.persistent)
        hf_schedule_start(request);
    if (!error && schedule->form.request) {
        *schedule->form.request = request;
        return MPI_SUCCESS;
    }
    if (!error) {
        HF_WAIT_FOR(request, false);
        error = HF_UNLIKELY(request->error) ? finish_slowly(schedule) : MPI_SUCCESS;
    }
    hf_release(request);
    return error;
}
