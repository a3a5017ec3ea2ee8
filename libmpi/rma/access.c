/* MPI_Put, MPI_Get and the accumulate calls: their argument checks, and the fast paths to a target whose memory is
 * mapped in this process. These calls do not report a death or a revoke; the call that completes the operation does. */
#include <stdlib.h>

#include "libmpi/client/daemon.h"
#include "libmpi/rma/calls.h"
#include "libmpi/rma/memory.h"
#include "libmpi/rma/sync.h"
#include "libmpi/rma/wire.h"

/* An operation's target arguments, as the program gives them. */
struct place {
    int rank;
    MPI_Aint displacement;
    MPI_Count count;
    const struct hf_datatype *type;
};

static inline bool enter_epoch(struct hf_win *win, const struct hf_member *member)
{
    if (member->open)
        return true;
    if (win->fence == HF_FENCE_CLOSED)
        return false;
    win->fence = HF_FENCE_USED;
    return true;
}

/* Returns the address at which this process has mapped `count` contiguous elements of the target's window, or NULL if
 * the operation must take the slow path. */
static inline char *reach(struct hf_win *win, const struct hf_member *member, MPI_Aint displacement, MPI_Count count,
                          const struct hf_datatype *type)
{
    size_t offset, size, end;
    if (HF_UNLIKELY(!member || !type->dense || type->true_lower_bound || win->checkpoints_copying || hf_gpu_in_use()))
        return NULL;
    if (HF_UNLIKELY(__builtin_mul_overflow((size_t)displacement, (size_t)member->disp_unit, &offset) ||
                    __builtin_mul_overflow((size_t)count, (size_t)type->size, &size) ||
                    __builtin_add_overflow(offset, size, &end) || !size || end > member->direct_bytes ||
                    !enter_epoch(win, member)))
        return NULL;
    return member->base + offset;
}

static inline void copy(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint64_t))
        memmove(to, from, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memmove(to, from, sizeof(uint32_t));
    else
        memmove(to, from, size);
}

static void destroy_request(struct hf_object *object)
{
    hf_release(((struct hf_request *)object)->owner);
    free(object);
}

static struct hf_request *make_request(struct hf_win *win)
{
    static const struct hf_request_class class;
    struct hf_request *request = hf_reallocate(NULL, 1, sizeof *request);
    hf_request_init(request, &class, destroy_request);
    request->owner = hf_retain(win);
    return request;
}

static int locate(const struct hf_member *member, struct place place, struct hf_operation *operation)
{
    const struct hf_win *win = member->win;
    MPI_Count offset, size;
    if (!member->open && win->fence == HF_FENCE_CLOSED)
        return hf_fail(MPI_ERR_RMA_SYNC, "no epoch allows access to rank %d", place.rank);
    bool overflows = __builtin_mul_overflow(place.displacement, member->disp_unit, &offset);
    overflows |= __builtin_mul_overflow(place.count, place.type->size, &size);
    operation->target = hf_cursor_on_host((void *)offset, place.count, place.type);
    if (!overflows && hf_member_covers(member, &operation->target))
        return MPI_SUCCESS;
    if (win->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return hf_fail(MPI_ERR_RMA_RANGE, "the access at %#llx is outside the memory that rank %d has attached",
                       (long long)place.displacement, place.rank);
    return hf_fail(MPI_ERR_RMA_RANGE, "the access at displacement %lld is outside rank %d's window of %lld bytes",
                   (long long)place.displacement, place.rank, (long long)member->size);
}

static int check_sizes(const struct hf_operation *operation)
{
    size_t size = operation->target.size;
    if (operation->kind != HF_RMA_COMPARE_AND_SWAP && operation->source.size > size)
        return hf_fail(MPI_ERR_TRUNCATE, "the origin has %zu bytes, but the target has room for %zu",
                       operation->source.size, size);
    if (hf_rma_is_fetch(operation->kind) && size > operation->result.size)
        return hf_fail(MPI_ERR_TRUNCATE, "the target has %zu bytes, but the origin has room for %zu", size,
                       operation->result.size);
    return MPI_SUCCESS;
}

static int issue(struct hf_win *win, struct place place, struct hf_operation *operation, struct hf_request **made)
{
    if (HF_UNLIKELY(win->checkpoints_copying))
        HF_WAIT_UNTIL(!win->checkpoints_copying, NULL);
    struct hf_member *member = place.rank == MPI_PROC_NULL ? NULL : hf_member_at(win, place.rank);
    if (member) {
        HF_TRY(locate(member, place, operation));
        HF_TRY(check_sizes(operation));
        enter_epoch(win, member);
    }
    struct hf_request *request = made ? make_request(win) : NULL;
    bool is_empty = !member || !(hf_rma_is_fetch(operation->kind) ? operation->target : operation->source).size;
    int error = MPI_SUCCESS;
    if (!is_empty && !member->direct) {
        error = hf_origin_issue(member, operation, request);
    } else {
        if (!is_empty)
            hf_operation_apply(member, operation);
        if (request) {
            hf_daemon_check();
            hf_request_complete(request,
                                member && hf_member_is_cut_off(member) ? hf_member_fault(member) : MPI_SUCCESS);
        }
    }
    if (error)
        hf_release(request);
    else if (made)
        *made = request;
    return error;
}

/* The slow path of put and get. It is not inlined, so that the fast paths need no stack frame. */
__attribute__((noinline)) static int transfer(const void *buffer, MPI_Count count, const struct hf_datatype *type,
                                              struct place place, enum hf_rma_kind kind, struct hf_win *win,
                                              struct hf_request **request)
{
    struct hf_operation operation = {.kind = kind};
    *(kind == HF_RMA_PUT ? &operation.source : &operation.result) = hf_cursor_of(buffer, count, type);
    return issue(win, place, &operation, request);
}

int hf_put(const void *buffer, MPI_Count count, struct hf_datatype *type, int rank, MPI_Aint displacement,
           MPI_Count target_count, struct hf_datatype *target_type, struct hf_win *win, struct hf_request **request)
{
    char *target;
    if (type != target_type || count != target_count || request ||
        !(target = reach(win, hf_member_find(win, rank), displacement, count, type)))
        return transfer(buffer, count, type, (struct place){rank, displacement, target_count, target_type}, HF_RMA_PUT,
                        win, request);
    copy(target, buffer, (size_t)(count * type->size));
    return MPI_SUCCESS;
}

int hf_get(void *buffer, MPI_Count count, struct hf_datatype *type, int rank, MPI_Aint displacement,
           MPI_Count target_count, struct hf_datatype *target_type, struct hf_win *win, struct hf_request **request)
{
    char *target;
    if (type != target_type || count != target_count || request ||
        !(target = reach(win, hf_member_find(win, rank), displacement, count, type)))
        return transfer(buffer, count, type, (struct place){rank, displacement, target_count, target_type}, HF_RMA_GET,
                        win, request);
    copy(buffer, target, (size_t)(count * type->size));
    return MPI_SUCCESS;
}

static int check_op(const struct hf_op *op, const struct hf_datatype *element, bool fetches)
{
    if (!op->object.predefined)
        return hf_fail(MPI_ERR_OP, "op must be predefined");
    if (hf_op_is(op, MPI_NO_OP) && !fetches)
        return hf_fail(MPI_ERR_OP, "op is MPI_NO_OP, which only the calls that fetch allow");
    return !element || hf_op_is(op, MPI_NO_OP) || hf_op_is(op, MPI_REPLACE) ? MPI_SUCCESS : hf_op_check(op, element);
}

/* Sets `operation->element` to the predefined type that `type` is made of. Fails if an earlier datatype of the same
 * accumulate was made of a different one. */
static int note_element(struct hf_operation *operation, MPI_Count count, const struct hf_datatype *type)
{
    const struct hf_datatype *other = operation->element, *element = type->basic;
    if (!count || !type->size)
        return MPI_SUCCESS;
    if (!element)
        return hf_fail(MPI_ERR_TYPE, "an accumulate's datatype must be made of one predefined type");
    if (other && (other->scalar != element->scalar || other->size != element->size))
        return hf_fail(MPI_ERR_TYPE, "an accumulate's datatypes are made of both %s and %s", other->name,
                       element->name);
    operation->element = element;
    return MPI_SUCCESS;
}

__attribute__((noinline)) static int accumulate(const void *buffer, MPI_Count count, const struct hf_datatype *type,
                                                struct place place, const struct hf_op *op, struct hf_win *win,
                                                struct hf_request **request)
{
    struct hf_operation operation = {.kind = HF_RMA_ACCUMULATE, .source = hf_cursor_of(buffer, count, type), .op = op};
    HF_TRY(note_element(&operation, count, type));
    HF_TRY(note_element(&operation, place.count, place.type));
    HF_TRY(check_op(op, operation.element, false));
    return issue(win, place, &operation, request);
}

int hf_accumulate(const void *buffer, MPI_Count count, struct hf_datatype *type, int rank, MPI_Aint displacement,
                  MPI_Count target_count, struct hf_datatype *target_type, struct hf_op *op, struct hf_win *win,
                  struct hf_request **request)
{
    hf_kernel *kernel = hf_op_kernel(op, type);
    const struct hf_member *member = hf_member_find(win, rank);
    char *target;
    if (!kernel || type != target_type || count != target_count || count > HF_PIECE_BYTES ||
        count * type->size > HF_PIECE_BYTES || request || !(target = reach(win, member, displacement, count, type)))
        return accumulate(buffer, count, type, (struct place){rank, displacement, target_count, target_type}, op, win,
                          request);
    hf_accumulator_take(member);
    kernel(buffer, target, target, (size_t)count);
    hf_accumulator_release(member);
    return MPI_SUCCESS;
}

int hf_get_accumulate(const void *buffer, MPI_Count count, MPI_Datatype handle, void *result, MPI_Count result_count,
                      struct hf_datatype *result_type, int rank, MPI_Aint displacement, MPI_Count target_count,
                      struct hf_datatype *target_type, struct hf_op *op, struct hf_win *win,
                      struct hf_request **request)
{
    struct hf_operation operation = {
        .kind = HF_RMA_GET_ACCUMULATE, .result = hf_cursor_of(result, result_count, result_type), .op = op};
    struct hf_datatype *type;
    if (hf_op_is(op, MPI_NO_OP)) {
        hf_rma_note_polling();
    } else {
        HF_TRY(hf_check_data("origin_", buffer, count, handle, &type));
        HF_TRY(note_element(&operation, count, type));
        operation.source = hf_cursor_of(buffer, count, type);
    }
    HF_TRY(note_element(&operation, result_count, result_type));
    HF_TRY(note_element(&operation, target_count, target_type));
    HF_TRY(check_op(op, operation.element, true));
    return issue(win, (struct place){rank, displacement, target_count, target_type}, &operation, request);
}

static inline int check_single(const struct hf_datatype *type, const void *buffer, const void *result, int rank)
{
    if (!type->object.predefined && !type->category)
        return hf_fail(MPI_ERR_TYPE, "datatype must be predefined");
    if (rank != MPI_PROC_NULL && hf_buffer_is_bad(buffer, 1, type))
        return hf_bad_buffer("origin_addr", buffer);
    if (rank != MPI_PROC_NULL && hf_buffer_is_bad(result, 1, type))
        return hf_bad_buffer("result_addr", result);
    return MPI_SUCCESS;
}

int hf_fetch_and_op(const void *buffer, void *result, struct hf_datatype *type, int rank, MPI_Aint displacement,
                    struct hf_op *op, struct hf_win *win)
{
    char *target, before[HF_LARGEST_ELEMENT];
    HF_TRY(check_single(type, hf_op_is(op, MPI_NO_OP) ? result : buffer, result, rank));
    hf_kernel *kernel = hf_op_kernel(op, type);
    const struct hf_member *member = hf_member_find(win, rank);
    if (!kernel || !(target = reach(win, member, displacement, 1, type)))
        return hf_get_accumulate(buffer, 1, hf_handle_of(type, NULL), result, 1, type, rank, displacement, 1, type, op,
                                 win, NULL);
    hf_accumulator_take(member);
    copy(before, target, (size_t)type->size);
    kernel(buffer, target, target, 1);
    hf_accumulator_release(member);
    copy(result, before, (size_t)type->size);
    return MPI_SUCCESS;
}

int hf_compare_and_swap(const void *buffer, const void *expected, void *result, struct hf_datatype *type, int rank,
                        MPI_Aint displacement, struct hf_win *win)
{
    char values[2 * HF_LARGEST_ELEMENT];
    size_t size = (size_t)type->size;
    HF_TRY(check_single(type, buffer, result, rank));
    if (type->category & (HF_FLOATING | HF_COMPLEX | HF_PAIR))
        return hf_fail(MPI_ERR_TYPE, "datatype must be an integer, logical or byte type");
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    if (hf_buffer_is_bad(expected, 1, type))
        return hf_bad_buffer("compare_addr", expected);
    hf_copy_anywhere(values, buffer, size);
    hf_copy_anywhere(values + size, expected, size);
    const struct hf_member *member = hf_member_find(win, rank);
    char *target = reach(win, member, displacement, 1, type);
    if (!target) {
        struct hf_operation operation = {.kind = HF_RMA_COMPARE_AND_SWAP,
                                         .source = hf_cursor_of_bytes(values, 2 * size),
                                         .result = hf_cursor_of(result, 1, type)};
        HF_TRY(issue(win, (struct place){rank, displacement, 1, type}, &operation, NULL));
    } else if (!hf_compare_and_swap_at(member, target, values, result, size)) {
        hf_rma_note_polling();
    }
    return MPI_SUCCESS;
}
