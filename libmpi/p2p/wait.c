#include "libmpi/p2p/wait.h"

#include "libmpi/core/communicator.h"
#include "libmpi/p2p/operation.h"
#include "libmpi/progress/progress.h"

/* Whether a call frees or deactivates a completed request (MPI_Wait), or keeps it (MPI_Request_get_status). */
enum fate { CONSUME, KEEP };

enum { NEARBY_REQUESTS = 8 };

static int last_index; /* what MPI_Waitany or the like last found among many requests */

/* Returns the handle's request, or NULL if the handle is MPI_REQUEST_NULL or the request is inactive. */
static struct hf_request *active(MPI_Request handle)
{
    struct hf_request *request = (struct hf_request *)handle;
    return handle != MPI_REQUEST_NULL && request->active ? request : NULL;
}

static inline int check_handles(int count, const MPI_Request handles[])
{
    for (int i = 0; i < count; i++)
        if (HF_UNLIKELY(handles[i] != MPI_REQUEST_NULL && !hf_object_from(handles[i], HF_KIND_REQUEST)))
            return hf_bad_handle(MPI_ERR_REQUEST, "request", NULL);
    return MPI_SUCCESS;
}

static void set_empty(MPI_Status *status)
{
    hf_status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    if (status)
        status->MPI_ERROR = MPI_SUCCESS;
}

static bool is_stalled(struct hf_request *request)
{
    return HF_UNLIKELY(hf_state.faults_seen) && hf_request_is_stalled(request);
}

static bool is_over(struct hf_request *request)
{
    return request->complete || is_stalled(request);
}

HF_COLD static int blame(const struct hf_request *request, int error)
{
    struct hf_object *owner = request->owner;
    hf_error_blame(owner);
    return owner && owner->kind == HF_KIND_COMM ? hf_comm_explain((struct hf_comm *)owner, error) : error;
}

/* Fills in `status` and returns the error of a complete request. An incomplete request here is an MPI_ANY_SOURCE
 * receive with an unacknowledged process failure. It gives MPIX_ERR_PROC_FAILED_PENDING, and stays active. */
static inline int report(MPI_Request *handle, MPI_Status *status, enum fate fate)
{
    struct hf_request *request = (struct hf_request *)*handle;
    if (HF_UNLIKELY(!request->complete))
        return blame(request, MPIX_ERR_PROC_FAILED_PENDING);
    int error = hf_request_query(request, status);
    if (fate == CONSUME && request->class->retire) {
        int retire_error = request->class->retire(request);
        error = error ? error : retire_error;
    }
    if (HF_UNLIKELY(error))
        blame(request, error);
    if (fate == KEEP)
        return error;
    if (request->class->start) {
        request->active = false;
    } else {
        *handle = MPI_REQUEST_NULL;
        hf_release(request);
    }
    return error;
}

static inline int conclude_one(MPI_Request *handle, int *flag, MPI_Status *status, enum fate fate)
{
    HF_TRY(check_handles(1, handle));
    struct hf_request *request = active(*handle);
    /* Always poll before reporting MPIX_ERR_PROC_FAILED_PENDING, since a matching message may already have arrived. */
    if (request && !request->complete && flag) {
        hf_progress_once();
    } else if (request && !request->complete) {
        hf_progress();
        HF_WAIT(is_over(request), .subject = request, .narrow = true, .handles = handle, .handle_count = 1);
    }
    if (flag)
        *flag = !request || request->complete;
    if (!request)
        set_empty(status);
    return request && is_over(request) ? report(handle, status, fate) : MPI_SUCCESS;
}

int hf_wait_one(MPI_Request *handle, int *flag, MPI_Status *status)
{
    return handle ? conclude_one(handle, flag, status, CONSUME) : hf_null_argument(MPI_ERR_REQUEST, "request");
}

int hf_peek_one(MPI_Request handle, int *flag, MPI_Status *status)
{
    return conclude_one(&handle, flag, status, KEEP);
}

/* Sets `*index` to the first complete request, or else to the first that must report MPIX_ERR_PROC_FAILED_PENDING, or
 * else to MPI_UNDEFINED. Returns true if it found such a request, or if no request is active. */
static bool find_over(int count, const MPI_Request handles[], int *index, struct hf_request **first_active)
{
    *index = MPI_UNDEFINED;
    *first_active = NULL;
    for (int i = 0; i < count; i++) {
        struct hf_request *request = active(handles[i]);
        if (!request)
            continue;
        if (!*first_active)
            *first_active = request;
        if (request->complete || (*index == MPI_UNDEFINED && is_stalled(request)))
            *index = i;
        if (request->complete)
            break;
    }
    return *index != MPI_UNDEFINED || !*first_active;
}

/* Waits for, or tests whether, some request is complete or must report MPIX_ERR_PROC_FAILED_PENDING. Polls at least
 * once, unless a request is already complete or none is active. */
static bool await_any(int count, const MPI_Request handles[], int *index, bool blocking)
{
    struct hf_request *subject;
    if (find_over(count, handles, index, &subject) && (!subject || active(handles[*index])->complete))
        return true;
    if (!blocking) {
        hf_progress_once();
        return find_over(count, handles, index, &subject);
    }
    hf_progress();
    HF_WAIT(find_over(count, handles, index, &subject), .subject = subject, .handles = handles, .handle_count = count);
    return true;
}

/* A program that takes many requests one by one finds each just after the last, since they tend to complete in order.
 * Looking there first saves a pass over them all. A handle that is not looked at is checked by a later call. Either
 * `handles` or `integers` is NULL. */
static inline int find_next_complete(int count, const MPI_Request handles[], const int integers[], int extra_bits)
{
    for (int polls = 0; polls < 2 && (!polls || hf_progress()); polls++) {
        for (int i = last_index + 1; i < count && i - last_index <= NEARBY_REQUESTS; i++) {
            void *handle = handles ? handles[i] : hf_handle_from_int(integers[i] ^ extra_bits);
            const struct hf_request *request = hf_object_from(handle, HF_KIND_REQUEST);
            if (request && request->active && request->complete)
                return last_index = i;
        }
    }
    return -1;
}

static int find_complete_for_binding(int count, const void *handles, const int integers[], int extra_bits)
{
    hf_lock();
    int index = hf_state.active ? find_next_complete(count, handles, integers, extra_bits) : -1;
    hf_unlock();
    return index;
}

HF_AT_LOAD static void offer_to_bindings(void)
{
    MPIX_For_bindings.find_complete = find_complete_for_binding;
}

static int conclude_any(int count, MPI_Request handles[], int *index, int *flag, MPI_Status *status, enum fate fate)
{
    bool are_many = count > HF_FEW_REQUESTS;
    bool over = are_many && (*index = find_next_complete(count, handles, NULL, 0)) >= 0;
    if (!over) {
        HF_TRY(check_handles(count, handles));
        over = await_any(count, handles, index, !flag);
        last_index = are_many ? HF_MAX(*index, 0) : last_index;
    }
    if (flag)
        *flag = over && (*index == MPI_UNDEFINED || active(handles[*index])->complete);
    if (*index != MPI_UNDEFINED)
        return report(&handles[*index], status, fate);
    if (over)
        set_empty(status);
    return MPI_SUCCESS;
}

int hf_wait_any(int count, MPI_Request handles[], int *index, int *flag, MPI_Status *status)
{
    return conclude_any(count, handles, index, flag, status, CONSUME);
}

int hf_peek_any(int count, const MPI_Request handles[], int *index, int *flag, MPI_Status *status)
{
    return conclude_any(count, (MPI_Request *)handles, index, flag, status, KEEP);
}

/* Stores `error` in `statuses[at]`. The MPI_ERROR fields need be set only if some request fails, so at the first
 * failure this also fills in MPI_SUCCESS for the earlier statuses. */
HF_COLD static void note_outcome(MPI_Status statuses[], int at, int error, bool *any_error)
{
    for (int i = 0; statuses && !*any_error && i < at; i++)
        statuses[i].MPI_ERROR = MPI_SUCCESS;
    if (error != MPI_ERR_PENDING && !*hf_error_detail() && error && hf_error_class_text(error))
        hf_fail(error, "a request ended with %s: %s", hf_error_class_name(error), hf_error_class_text(error));
    *any_error = true;
    if (statuses)
        statuses[at].MPI_ERROR = error;
}

static bool is_fault(int error)
{
    return error == MPIX_ERR_PROC_FAILED || error == MPIX_ERR_REVOKED;
}

/* Whether a process failure or a revoke has affected one of the requests. If so, the other requests may never
 * complete. */
static bool any_faulted(int count, const MPI_Request handles[])
{
    for (int i = 0; HF_UNLIKELY(hf_state.faults_seen) && i < count; i++) {
        struct hf_request *request = active(handles[i]);
        if (request && (request->complete ? is_fault(request->error) : hf_request_is_stalled(request)))
            return true;
    }
    return false;
}

/* Advances `*at` to the next active request that is not complete, and returns that request, or NULL if none is left. */
static struct hf_request *next_pending(int count, const MPI_Request handles[], int *at)
{
    for (; *at < count; ++*at) {
        struct hf_request *request = active(handles[*at]);
        if (request && !request->complete)
            return request;
    }
    return NULL;
}

/* Waits for or tests all the requests, and returns whether all are complete. A wait ends early if a failure or a revoke
 * affects one of them. */
static bool await_all(int count, const MPI_Request handles[], bool blocking)
{
    int at = 0;
    if (!next_pending(count, handles, &at))
        return true;
    if (blocking)
        hf_progress();
    else
        hf_progress_once();
    struct hf_request *pending;
    while ((pending = next_pending(count, handles, &at)) && blocking && !any_faulted(count, handles))
        HF_WAIT(pending->complete || any_faulted(count, handles), .subject = pending, .narrow = true,
                .handles = &handles[at], .handle_count = 1);
    return !pending;
}

static inline bool needs_only_release(const struct hf_request *request)
{
    return request->class == &hf_operation_class && request->complete && !request->error;
}

static inline int conclude_all(int count, MPI_Request handles[], int *flag, MPI_Status statuses[], enum fate fate)
{
    HF_TRY(check_handles(count, handles));
    bool complete = await_all(count, handles, !flag), any_error = false;
    if (flag)
        *flag = complete;
    if (!complete && flag && !any_faulted(count, handles))
        return MPI_SUCCESS;
    for (int i = 0; i < count; i++) {
        struct hf_request *request = active(handles[i]);
        if (!statuses && fate == CONSUME && request && needs_only_release(request)) {
            handles[i] = MPI_REQUEST_NULL;
            hf_release(request);
            continue;
        }
        MPI_Status *status = statuses ? &statuses[i] : MPI_STATUS_IGNORE;
        int error = MPI_SUCCESS;
        if (request)
            error = is_over(request) ? report(&handles[i], status, fate) : MPI_ERR_PENDING;
        else
            set_empty(status);
        if (HF_UNLIKELY(error || any_error))
            note_outcome(statuses, i, error, &any_error);
        /* The standard leaves MPI_ERROR unset on success, but other MPIs' MPI_Waitall sets it, and programs read it. */
        else if (status && !flag)
            status->MPI_ERROR = MPI_SUCCESS;
    }
    return any_error ? MPI_ERR_IN_STATUS : MPI_SUCCESS;
}

int hf_wait_all(int count, MPI_Request handles[], int *flag, MPI_Status statuses[])
{
    return conclude_all(count, handles, flag, statuses, CONSUME);
}

int hf_peek_all(int count, const MPI_Request handles[], int *flag, MPI_Status statuses[])
{
    return conclude_all(count, (MPI_Request *)handles, flag, statuses, KEEP);
}

static int conclude_some(int count, MPI_Request handles[], int *done_count, int indices[], MPI_Status statuses[],
                         bool blocking, enum fate fate)
{
    HF_TRY(check_handles(count, handles));
    /* Poll even if a request is already complete. Otherwise a server that keeps reposting one receive, which completes
     * at once each time, would starve its other requests. */
    hf_progress();
    int index;
    bool over = await_any(count, handles, &index, blocking), any_error = false;
    *done_count = over && index == MPI_UNDEFINED ? MPI_UNDEFINED : 0;
    for (int i = 0; index != MPI_UNDEFINED && i < count; i++) {
        struct hf_request *request = active(handles[i]);
        if (!request || !is_over(request))
            continue;
        int at = (*done_count)++;
        indices[at] = i;
        int error = report(&handles[i], statuses ? &statuses[at] : MPI_STATUS_IGNORE, fate);
        if (HF_UNLIKELY(error || any_error))
            note_outcome(statuses, at, error, &any_error);
    }
    return any_error ? MPI_ERR_IN_STATUS : MPI_SUCCESS;
}

int hf_wait_some(int count, MPI_Request handles[], int *done_count, int indices[], MPI_Status statuses[], bool blocking)
{
    return conclude_some(count, handles, done_count, indices, statuses, blocking, CONSUME);
}

int hf_peek_some(int count, const MPI_Request handles[], int *done_count, int indices[], MPI_Status statuses[])
{
    return conclude_some(count, (MPI_Request *)handles, done_count, indices, statuses, false, KEEP);
}

int hf_request_await(struct hf_request *request, MPI_Status *status)
{
    HF_WAIT_FOR(request, false);
    int error = hf_request_query(request, status);
    hf_request_free(&request);
    return error;
}
