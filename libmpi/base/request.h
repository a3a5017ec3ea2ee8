/* The fields that all MPI requests share. The struct for each kind of request starts with a struct hf_request, and
 * supplies its own methods. */
#pragma once

#include "libmpi/base/error.h"
#include "libmpi/base/lock.h"

struct hf_request;

/* The methods of one kind of request. Any of them may be NULL. */
struct hf_request_class {
    /* Implements MPI_Start, for persistent requests only. The caller has already marked the request active. If this
     * returns an error, no part of the operation may have been started. */
    int (*start)(struct hf_request *request);
    int (*cancel)(struct hf_request *request);
    /* Fills in `status`, which may be MPI_STATUS_IGNORE, and returns the completed request's error. Without this
     * method, both come from the request's own fields. */
    int (*query)(struct hf_request *request, MPI_Status *status);
    /* Cleans up after the operation. Called when a wait or test reports the request as complete, or when the request
     * has been both freed and completed. */
    int (*retire)(struct hf_request *request);
    /* Whether the request is held up by a process failure that the program has not acknowledged. A wait then returns
     * MPIX_ERR_PROC_FAILED_PENDING. */
    bool (*is_stalled)(struct hf_request *request);
    void (*describe)(const struct hf_request *request, struct hf_waiting *waiting);
};

struct hf_request {
    struct hf_object object;
    const struct hf_request_class *class;
    struct hf_object *owner; /* the object whose error handler gets this request's errors */
    void (*on_complete)(struct hf_request *request);
    void *listener;
    bool active, complete, cancelled;
    bool unreceived; /* a send that completed without ever being matched, so MPI_Cancel can still succeed */
    int error;
    int source, tag;
    MPI_Count bytes;
};

/* Initialises a request, which starts out active unless it is persistent. Code that then sets `request->owner` must
 * keep that object alive, since the request holds no reference to it. */
static inline void hf_request_init(struct hf_request *request, const struct hf_request_class *class,
                                   void (*destroy)(struct hf_object *))
{
    *request = (struct hf_request){
        .object = {.kind = HF_KIND_REQUEST, .references = 1, .destroy = destroy},
        .class = class,
        .active = !class->start,
        .source = MPI_ANY_SOURCE,
        .tag = MPI_ANY_TAG,
    };
}

/* Marks the request complete. The request may be gone when this returns, since its `on_complete` callback may free
 * it. */
static inline void hf_request_complete(struct hf_request *request, int error)
{
    request->error = error;
    request->complete = true;
    hf_news = true;
    if (HF_UNLIKELY(error))
        hf_alarm = true;
    if (request->on_complete)
        request->on_complete(request);
}

/* Fills `status` from a complete request, and returns the request's error. */
static inline int hf_request_query(struct hf_request *request, MPI_Status *status)
{
    if (request->class->query)
        return request->class->query(request, status);
    hf_status_fill(status, request->source, request->tag, request->bytes);
    if (status)
        status->MPI_internal[HF_STATUS_CANCELLED] = request->cancelled;
    return request->error;
}

static inline bool hf_request_is_stalled(struct hf_request *request)
{
    return request->class->is_stalled && request->class->is_stalled(request);
}
