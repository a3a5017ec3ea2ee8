#include "libmpi/snapshot/undo_log.h"

#include <dlfcn.h>

const struct hf_undo_calls *hf_undo_log;

void hf_undo_log_find(void)
{
    if (!hf_undo_log)
        hf_undo_log = dlsym(RTLD_DEFAULT, HF_UNDO_SYMBOL);
}

static const char *load(const char *path)
{
    static char text[512];
    void *library = *path ? dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE) : NULL;
    const struct hf_undo_calls *calls = library ? dlsym(library, HF_UNDO_SYMBOL) : NULL;
    if (!calls) {
        snprintf(text, sizeof text, "cannot load " HF_UNDO_LIBRARY ": %s",
                 *path ? dlerror() : "it is missing, or its path has a space or a colon");
        return text;
    }
    const char *problem = calls->rebind();
    hf_undo_log = problem ? NULL : calls;
    return problem;
}

const char *hf_undo_log_prepare(const struct hf_snapshot_call *call)
{
    if (!dlsym(RTLD_DEFAULT, "open"))
        return "has the C library linked in, so its changes to files cannot be logged";
    hf_undo_log_find();
    /* Load the library even if no log is wanted, as when the job only moves to other nodes: it also wraps the pthread
     * calls that need a restored thread's new id. But a failure to load it is an error only if a log is wanted. */
    const char *problem = hf_undo_log ? NULL : load(call->undo_library);
    if (!*call->undo_directory || hf_logs_files())
        return NULL;
    return problem ? problem : hf_undo_log->start_logging(call->undo_directory);
}
