/* Generalized requests. The user's callbacks run without the library's lock, so that they can wait for other threads
 * that call MPI. */
#include <stdlib.h>

#include "libmpi/p2p/request.h"

struct generalized {
    struct hf_request request;
    MPI_Grequest_query_function *query;
    MPI_Grequest_free_function *free_state;
    MPI_Grequest_cancel_function *cancel;
    void *state;
};

static int outcome(int error, const char *function)
{
    return error ? hf_fail(error, "the generalized request's %s function failed", function) : MPI_SUCCESS;
}

static int call_query(struct hf_request *request, MPI_Status *status)
{
    const struct generalized *generalized = (struct generalized *)request;
    MPI_Status filled = {0};
    hf_status_fill(&filled, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    int depth = hf_lock_suspend();
    int error = generalized->query ? generalized->query(generalized->state, &filled) : MPI_SUCCESS;
    hf_lock_resume(depth);
    if (status) {
        filled.MPI_ERROR = status->MPI_ERROR;
        *status = filled;
    }
    return outcome(error, "query");
}

static int call_free(struct hf_request *request)
{
    const struct generalized *generalized = (struct generalized *)request;
    int depth = hf_lock_suspend();
    int error = generalized->free_state ? generalized->free_state(generalized->state) : MPI_SUCCESS;
    hf_lock_resume(depth);
    return outcome(error, "free");
}

static int call_cancel(struct hf_request *request)
{
    const struct generalized generalized = *(struct generalized *)request;
    int depth = hf_lock_suspend();
    int error = generalized.cancel ? generalized.cancel(generalized.state, generalized.request.complete) : MPI_SUCCESS;
    hf_lock_resume(depth);
    return outcome(error, "cancel");
}

static const struct hf_request_class class = {.cancel = call_cancel, .query = call_query, .retire = call_free};

static void destroy(struct hf_object *object)
{
    free(object);
}

int hf_grequest_start(MPI_Grequest_query_function *query, MPI_Grequest_free_function *free_state,
                      MPI_Grequest_cancel_function *cancel, void *state, struct hf_request **request)
{
    struct generalized *generalized = hf_allocate(sizeof *generalized);
    *generalized = (struct generalized){.query = query, .free_state = free_state, .cancel = cancel, .state = state};
    hf_request_init(&generalized->request, &class, destroy);
    *request = &generalized->request;
    return MPI_SUCCESS;
}

int hf_grequest_complete(struct hf_request *request)
{
    if (request->class != &class)
        return hf_fail(MPI_ERR_REQUEST, "request is not a generalized request");
    if (request->complete)
        return hf_fail(MPI_ERR_REQUEST, "request is already complete");
    /* If the user has already called MPI_Request_free, the request's free callback runs now, and this call returns the
     * callback's result. */
    bool freed = request->on_complete != NULL;
    request->on_complete = NULL;
    hf_request_complete(request, MPI_SUCCESS);
    return freed ? hf_request_free(&request) : MPI_SUCCESS;
}
