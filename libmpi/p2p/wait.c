#include "libmpi/p2p/wait.h"

#include "libmpi/runtime/progress.h"

/* NULL for a null or inactive request. */
static struct hf_request *active(MPI_Request handle)
{
    struct hf_request *request = (struct hf_request *)handle;
    return handle != MPI_REQUEST_NULL && request->active ? request : NULL;
}

static int check_handles(int count, const MPI_Request handles[])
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

static bool is_over(struct hf_request *request)
{
    return request->complete || hf_request_is_stalled(request);
}

/* Reports a request that is over. One that is only stalled stays active. */
static int consume(MPI_Request *handle, MPI_Status *status)
{
    struct hf_request *request = (struct hf_request *)*handle;
    if (HF_UNLIKELY(!request->complete)) {
        hf_error_blame(request->owner);
        return MPIX_ERR_PROC_FAILED_PENDING;
    }
    int error = hf_request_query(request, status);
    int retire_error = request->class->retire ? request->class->retire(request) : MPI_SUCCESS;
    if (HF_UNLIKELY(error || retire_error))
        hf_error_blame(request->owner);
    request->active = false;
    if (!request->class->start) {
        *handle = MPI_REQUEST_NULL;
        hf_release(request);
    }
    return error ? error : retire_error;
}

int hf_wait_one(MPI_Request *handle, int *flag, MPI_Status *status)
{
    int index;
    return handle ? hf_wait_any(1, handle, &index, flag, status) : hf_null_argument(MPI_ERR_REQUEST, "request");
}

/* Looks for a request that is over, preferring a complete one. Returns false while all that are active go on. */
static bool find_over(int count, const MPI_Request handles[], int *index, struct hf_request **first_active)
{
    *index = MPI_UNDEFINED;
    *first_active = NULL;
    for (int i = count; i--;) {
        struct hf_request *request = active(handles[i]);
        if (!request)
            continue;
        *first_active = request;
        if (request->complete || (*index == MPI_UNDEFINED && hf_request_is_stalled(request)))
            *index = i;
    }
    return *index != MPI_UNDEFINED || !*first_active;
}

/* Polls at least once unless a request is complete, so that a message that has come wins over a stall. */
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
    HF_WAIT_UNTIL(find_over(count, handles, index, &subject), subject);
    return true;
}

int hf_wait_any(int count, MPI_Request handles[], int *index, int *flag, MPI_Status *status)
{
    HF_TRY(check_handles(count, handles));
    bool over = await_any(count, handles, index, !flag);
    if (flag)
        *flag = over && (*index == MPI_UNDEFINED || active(handles[*index])->complete);
    if (*index != MPI_UNDEFINED)
        return consume(&handles[*index], status);
    if (over)
        set_empty(status);
    return MPI_SUCCESS;
}

/* Statuses get their error field only if the call fails, so the first error fills in those before it. */
static void note_outcome(MPI_Status statuses[], int at, int error, bool *any_error)
{
    for (int i = 0; statuses && error && !*any_error && i < at; i++)
        statuses[i].MPI_ERROR = MPI_SUCCESS;
    if (error && !*any_error && !*hf_error_detail() && hf_error_class_text(error))
        hf_fail(error, "a request ended with %s: %s", hf_error_class_name(error), hf_error_class_text(error));
    *any_error |= error != MPI_SUCCESS;
    if (statuses && *any_error)
        statuses[at].MPI_ERROR = error;
}

static bool is_fault(int error)
{
    return error == MPIX_ERR_PROC_FAILED || error == MPIX_ERR_REVOKED;
}

/* Whether a wait for all can end: they are complete, or a fault means that the others may never be. */
static bool all_are_over(int count, const MPI_Request handles[], int *first_pending)
{
    struct hf_request *request;
    while (*first_pending < count && (!(request = active(handles[*first_pending])) || request->complete))
        ++*first_pending;
    for (int i = 0; HF_UNLIKELY(hf_state.faults_seen) && *first_pending < count && i < count; i++)
        if ((request = active(handles[i])) &&
            (request->complete ? is_fault(request->error) : hf_request_is_stalled(request)))
            return true;
    return *first_pending == count;
}

int hf_wait_all(int count, MPI_Request handles[], int *flag, MPI_Status statuses[])
{
    HF_TRY(check_handles(count, handles));
    int first_pending = 0;
    all_are_over(count, handles, &first_pending);
    if (first_pending < count && flag)
        hf_progress_once();
    else if (first_pending < count)
        hf_progress();
    if (!flag)
        HF_WAIT_UNTIL(all_are_over(count, handles, &first_pending),
                      first_pending < count ? active(handles[first_pending]) : NULL);
    bool over = !flag || all_are_over(count, handles, &first_pending), any_error = false;
    if (flag)
        *flag = first_pending == count;
    for (int i = 0; over && i < count; i++) {
        struct hf_request *request = active(handles[i]);
        MPI_Status *status = statuses ? &statuses[i] : MPI_STATUS_IGNORE;
        if (!request)
            set_empty(status);
        note_outcome(statuses, i,
                     !request           ? MPI_SUCCESS
                     : is_over(request) ? consume(&handles[i], status)
                                        : MPI_ERR_PENDING,
                     &any_error);
    }
    return any_error ? MPI_ERR_IN_STATUS : MPI_SUCCESS;
}

int hf_wait_some(int count, MPI_Request handles[], int *done_count, int indices[], MPI_Status statuses[], bool blocking)
{
    HF_TRY(check_handles(count, handles));
    int index;
    bool over = await_any(count, handles, &index, blocking), any_error = false;
    *done_count = over && index == MPI_UNDEFINED ? MPI_UNDEFINED : 0;
    for (int i = 0; index != MPI_UNDEFINED && i < count; i++) {
        struct hf_request *request = active(handles[i]);
        if (!request || !is_over(request))
            continue;
        int at = (*done_count)++;
        indices[at] = i;
        note_outcome(statuses, at, consume(&handles[i], statuses ? &statuses[at] : MPI_STATUS_IGNORE), &any_error);
    }
    return any_error ? MPI_ERR_IN_STATUS : MPI_SUCCESS;
}

static void release_when_complete(struct hf_request *request)
{
    if (request->class->retire)
        request->class->retire(request);
    hf_release(request);
}

int hf_request_free(struct hf_request **request)
{
    struct hf_request *freed = *request;
    *request = NULL;
    if (!freed->active)
        hf_release(freed);
    else if (freed->complete)
        release_when_complete(freed);
    else
        freed->on_complete = release_when_complete;
    return MPI_SUCCESS;
}

int hf_cancel(struct hf_request **request)
{
    struct hf_request *target = *request;
    return target->active && target->class->cancel ? target->class->cancel(target) : MPI_SUCCESS;
}

int hf_request_await(struct hf_request *request, MPI_Status *status)
{
    HF_WAIT_UNTIL(request->complete, request);
    int error = hf_request_query(request, status);
    release_when_complete(request);
    return error;
}
