#include "libmpi/p2p/request.h"

static int check_startable(MPI_Request handle)
{
    struct hf_request *request = hf_object_from(handle, HF_KIND_REQUEST);
    if (HF_UNLIKELY(!request))
        return hf_bad_handle(MPI_ERR_REQUEST, "request", handle == MPI_REQUEST_NULL ? "MPI_REQUEST_NULL" : NULL);
    if (HF_LIKELY(request->class->start && !request->active))
        return MPI_SUCCESS;
    hf_error_blame(request->owner);
    return hf_fail(MPI_ERR_REQUEST, request->class->start ? "request is already active" : "request is not persistent");
}

static int start(struct hf_request *request)
{
    request->active = true;
    request->complete = request->cancelled = false;
    request->error = MPI_SUCCESS;
    int error = request->class->start(request);
    if (HF_UNLIKELY(error)) {
        request->active = false;
        hf_error_blame(request->owner);
    }
    return error;
}

int hf_startall(int count, MPI_Request handles[])
{
    if (HF_UNLIKELY(count && !handles))
        return hf_null_argument(MPI_ERR_REQUEST, "request");
    for (int i = 0; count > 1 && i < count; i++)
        HF_TRY(check_startable(handles[i]));
    for (int i = 0; i < count; i++) {
        /* Check each request again just before it starts: one that is listed twice is active by its second turn. */
        HF_TRY(check_startable(handles[i]));
        HF_TRY(start((struct hf_request *)handles[i]));
    }
    return MPI_SUCCESS;
}

int hf_cancel(struct hf_request **request)
{
    struct hf_request *target = *request;
    int error = target->active && target->class->cancel ? target->class->cancel(target) : MPI_SUCCESS;
    if (error)
        hf_error_blame(target->owner);
    return error;
}

static int retire(struct hf_request *request)
{
    int error = request->class->retire ? request->class->retire(request) : MPI_SUCCESS;
    hf_release(request);
    return error;
}

static void retire_unwatched(struct hf_request *request)
{
    retire(request);
}

int hf_request_free(struct hf_request **request)
{
    struct hf_request *freed = *request;
    *request = NULL;
    if (freed->active && freed->complete)
        return retire(freed);
    if (freed->active)
        freed->on_complete = retire_unwatched;
    else
        hf_release(freed);
    return MPI_SUCCESS;
}
