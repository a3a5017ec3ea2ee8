#include "libmpi/rma/operation.h"

#include <sched.h>

#include "proto/base/crash_point.h"

enum {
    /* The size of the stack buffers through which non-contiguous data is accumulated. */
    STAGED_BYTES = 4 * HF_KIB,
    SPIN_NS = 50 * 1000,
    OVERSUBSCRIBED_SPIN_NS = 2 * 1000,
    SPINS_BETWEEN_CLOCK_READS = 64,
    /* How long to sleep on the futex while waiting for the accumulate lock. It must be short, since
     * hf_accumulator_release has no memory fence and so can fail to wake a sleeper. */
    NAP_NS = 2 * 1000 * 1000,
};

void hf_accumulator_await(struct hf_locks *locks, uint32_t name)
{
    uint64_t spin_until_ns = hf_now_ns() + (hf_state.control_block->oversubscribed ? OVERSUBSCRIBED_SPIN_NS : SPIN_NS);
    bool spinning = true;
    for (unsigned spins = 1;; spins++) {
        uint32_t holder = atomic_load_explicit(&locks->accumulator, memory_order_relaxed);
        if (!holder && atomic_compare_exchange_strong(&locks->accumulator, &holder, name))
            return;
        if (spinning) {
            spinning = spins % SPINS_BETWEEN_CLOCK_READS || hf_now_ns() < spin_until_ns;
        } else {
            locks->accumulator_wanted = 1;
            hf_futex_wait(&locks->accumulator, holder, &(struct timespec){.tv_nsec = NAP_NS});
        }
    }
}

void hf_accumulator_hand_over(struct hf_locks *locks)
{
    locks->accumulator_wanted = 0;
    hf_futex_wake(&locks->accumulator);
    /* Yield, or this process would retake the lock before a woken waiter on the same core could run. */
    sched_yield();
}

static size_t bytes_left(const struct hf_cursor *cursor)
{
    return cursor->size - cursor->position;
}

/* Whether the data that `cursor` describes is contiguous, so that a reduction can work on it without a copy. */
static bool is_in_place(const struct hf_cursor *cursor, const struct hf_datatype *element)
{
    return !cursor->type && element->dense;
}

/* Applies the accumulate's MPI_Op to packed data. Pair types such as MPI_DOUBLE_INT have padding in memory, so they are
 * unpacked first. */
static void combine_packed(const struct hf_operation *operation, const char *in, char *inout, size_t size)
{
    const struct hf_datatype *element = operation->element;
    MPI_Count count = (MPI_Count)size / element->size;
    if (element->dense) {
        hf_op_apply(operation->op, in, inout, count, element);
        return;
    }
    char padded_in[2 * STAGED_BYTES] = "", padded_inout[2 * STAGED_BYTES] = "";
    struct hf_cursor cursor = hf_cursor_of(padded_in, count, element);
    hf_cursor_unpack(&cursor, in, size);
    cursor = hf_cursor_of(padded_inout, count, element);
    hf_cursor_unpack(&cursor, inout, size);
    hf_op_apply(operation->op, padded_in, padded_inout, count, element);
    cursor.position = 0;
    hf_cursor_pack(&cursor, inout, size);
}

/* Consumes the next `size` bytes of the data that `cursor` describes, and returns their address: in place if they are
 * contiguous, and otherwise packed into `stage`. */
static char *take_piece(struct hf_cursor *cursor, const struct hf_datatype *element, char *stage, size_t size)
{
    if (!is_in_place(cursor, element)) {
        hf_cursor_pack(cursor, stage, size);
        return stage;
    }
    cursor->position += size;
    return cursor->base + cursor->position - size;
}

static void accumulate_piece(const struct hf_member *member, struct hf_operation *operation, size_t size)
{
    char source_stage[STAGED_BYTES], target_stage[STAGED_BYTES];
    struct hf_cursor written = operation->target;
    const char *in =
        bytes_left(&operation->source) ? take_piece(&operation->source, operation->element, source_stage, size) : NULL;
    hf_accumulator_take(member);
    HF_CRASH_POINT("accumulate.midway");
    char *values = take_piece(&operation->target, operation->element, target_stage, size);
    if (operation->kind == HF_RMA_GET_ACCUMULATE)
        hf_cursor_unpack(&operation->result, values, size);
    if (in && hf_op_is(operation->op, MPI_REPLACE))
        memmove(values, in, size);
    else if (in)
        combine_packed(operation, in, values, size);
    if (in && values == target_stage)
        hf_cursor_unpack(&written, values, size);
    hf_accumulator_release(member);
}

static void accumulate(const struct hf_member *member, struct hf_operation *operation)
{
    const struct hf_datatype *element = operation->element;
    bool in_place = is_in_place(&operation->target, element) && is_in_place(&operation->source, element);
    size_t most = in_place ? HF_PIECE_BYTES : STAGED_BYTES, left;
    most -= most % (size_t)element->size;
    while ((left = bytes_left(&operation->source)))
        accumulate_piece(member, operation, HF_MIN(left, most));
    while (operation->kind == HF_RMA_GET_ACCUMULATE && (left = bytes_left(&operation->target)))
        accumulate_piece(member, operation, HF_MIN(left, most));
}

bool hf_compare_and_swap_at(const struct hf_member *member, char *target, const char *values, void *result, size_t size)
{
    char before[HF_LARGEST_ELEMENT];
    hf_accumulator_take(member);
    hf_copy_anywhere(before, target, size);
    bool equal = !memcmp(before, values + size, size);
    if (equal)
        hf_copy_anywhere(target, values, size);
    hf_accumulator_release(member);
    hf_copy_anywhere(result, before, size);
    return equal;
}

void hf_operation_apply(struct hf_member *member, struct hf_operation *operation)
{
    operation->target = hf_target_in_memory(member, operation->target);
    if (operation->kind == HF_RMA_PUT)
        hf_cursor_copy(&operation->target, &operation->source);
    else if (operation->kind == HF_RMA_GET)
        hf_cursor_copy(&operation->result, &operation->target);
    else if (operation->kind == HF_RMA_COMPARE_AND_SWAP)
        hf_compare_and_swap_at(member, operation->target.base, operation->source.base, operation->result.base,
                               operation->target.size);
    else
        accumulate(member, operation);
}
