/* The internals of a schedule: the list of sends, receives and local steps that carry out one collective at one
 * rank. */
#pragma once

#include "libmpi/coll/schedule.h"
#include "libmpi/message/transfer.h"

enum hf_step_kind {
    HF_STEP_SEND,
    HF_STEP_ABSORB, /* a receive that reduces the data straight out of shared memory */
    HF_STEP_RECEIVE,
    HF_STEP_FENCE,
    HF_STEP_COPY,
    HF_STEP_KERNEL, /* a reduction with a predefined operation on a predefined type */
    HF_STEP_REDUCE, /* a reduction with any other operation or type */
    HF_STEP_CALL,
};

struct hf_step {
    enum hf_step_kind kind;
    struct hf_data data; /* what a copy or a reduction writes to */
    union {
        struct {
            struct hf_peer *peer;
            struct hf_cursor cursor;
            hf_kernel *absorber; /* its left operand is `data`, and its result goes to `cursor` */
        };
        struct hf_data from;
        struct {
            const void *left, *right;
            hf_kernel *kernel;
        };
        struct {
            const void *in;
            const struct hf_op *op;
        };
        struct {
            int (*function)(void *argument);
            void *argument;
        };
    };
};

struct hf_scratch {
    struct hf_scratch_mark taken;
    struct hf_scratch_block {
        char *memory;
        size_t size;
        bool is_pinned;
    } * blocks; /* the first `taken.blocks` are in use */
    size_t block_count;
    _Alignas(16) char small[512];
};

void hf_scratch_give_back(struct hf_scratch *scratch);

/* The sequence number of every agreement's allreduce, which comes after all others. */
#define HF_AGREEMENT_NUMBER (UINT64_MAX - 1)

struct hf_schedule {
    struct hf_request request;
    struct hf_comm *comm;
    struct hf_form form;
    uint64_t number;     /* the collective's sequence number on `comm` */
    uint32_t runs;       /* how many times the schedule has been started */
    size_t started_slot; /* its entry in giving_up.c's table of recently started collectives */
    int tag;
    bool uniform;
    int build_error;

    struct hf_step *steps;
    size_t step_count, step_capacity;
    size_t next;                        /* the index of the next step to run */
    struct hf_step_transfer *transfers; /* the sends and receives started since the last fence */
    size_t transfers_pending;
    int fault, error; /* `fault` stops the schedule at once; `error` (truncation, say) is reported at the end */
    bool advancing;   /* steps are running; guards against re-entry when a user's function polls */
    bool steps_done;  /* with `uniform`: all steps have run, and only the agreement on the outcome remains */
    bool errand;      /* the progress thread advances it while the program computes */
    struct hf_request *confirmation;
    struct hf_list running, runnable;

    /* The arguments that the steps were built for, and the number of steps, so that an identical later call can reuse
     * the steps (hf_schedule_reuse). */
    struct hf_call call;
    uint64_t call_context;
    unsigned call_settings;
    bool call_is_known;
    size_t reusable_steps;

    const void **held;
    size_t held_count;
    struct hf_scratch scratch;
};

/* Starts executing the schedule whose request is `request`. The request may already be complete on return. */
int hf_schedule_start(struct hf_request *request);

/* A request's result that asks the waiting thread to call hf_schedule_resume and wait again. In a threaded program, a
 * blocking collective pauses with it before a user-defined reduction, which only the collective's caller may run. */
enum { HF_SCHEDULE_NEEDS_CALLER = -1 };

void hf_schedule_resume(struct hf_schedule *schedule);

void hf_schedule_describe(const struct hf_request *request, struct hf_waiting *waiting);
