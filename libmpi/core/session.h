/* The session object. The calls on it are in env/. */
#pragma once

#include "libmpi/core/communicator.h"

/* The names of the only two process sets. */
#define HF_PSET_WORLD "mpi://WORLD"
#define HF_PSET_SELF "mpi://SELF"

struct hf_session {
    struct hf_object object;
    int thread_level;
};
