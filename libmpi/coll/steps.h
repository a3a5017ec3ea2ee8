/* The inside of a schedule, shared by the code that builds it and the code that runs it. */
#pragma once

#include "libmpi/coll/schedule.h"
#include "libmpi/message/transfer.h"

enum hf_step_kind { HF_STEP_SEND, HF_STEP_RECEIVE, HF_STEP_FENCE, HF_STEP_COPY, HF_STEP_REDUCE, HF_STEP_CALL };

struct hf_step {
    enum hf_step_kind kind;
    struct hf_data data; /* what is sent, or written to */
    union {
        struct {
            struct hf_peer *peer;
            struct hf_transfer *transfer; /* from its start to the next fence */
        };
        struct hf_data from;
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

enum { HF_INLINE_SCRATCH_BYTES = 512 };

struct hf_schedule {
    struct hf_request request;
    struct hf_comm *comm;
    struct hf_form form;
    uint64_t number; /* among its communicator's collectives */
    uint32_t runs;   /* how often it has been started */
    int tag;
    int build_error;

    struct hf_step *steps;
    size_t step_count, step_capacity;
    size_t next, fenced; /* the step to run, and the first whose transfer is not yet reclaimed */
    size_t transfers_pending;
    int fault, error; /* a fault ends it at once; an error, such as truncation, is reported at its end */
    struct hf_list running, runnable;

    const void **held;
    size_t held_count;
    void **allocations;
    size_t allocation_count;
    size_t scratch_used;
    _Alignas(16) char scratch[HF_INLINE_SCRATCH_BYTES];
};

/* Starts a run. It may be complete on return. */
int hf_schedule_start(struct hf_request *request);

void hf_schedule_describe(const struct hf_request *request, struct hf_waiting *waiting);
