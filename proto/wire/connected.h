/* Naming the processes of other jobs. Each job of a standing cluster has a number, which comes round again after
 * HF_JOB_NUMBERS jobs. A process's full name is that number with its id.
 *
 * Everywhere else, the processes of one's own job go by their ids and others by their full names. So ids are turned
 * into full names whenever they leave a job, and back when they enter one. */
#pragma once

#include "proto/base/procs.h"

/* Only a job's first HF_CONNECTED_PROCS processes have full names. */
enum { HF_JOB_NUMBERS = 1 << 14, HF_CONNECTED_PROCS = 1 << 14, HF_CONNECTED_MARK = 1 << 30 };

/* Two bits that neither an id nor a full name uses. */
enum { HF_CONNECTED_SPARE_SHIFT = 28 };

static inline bool hf_is_foreign(uint32_t id)
{
    return id >= HF_CONNECTED_MARK;
}

static inline uint32_t hf_connected_number(uint32_t name)
{
    return name / HF_CONNECTED_PROCS % HF_JOB_NUMBERS;
}

static inline uint32_t hf_connected_proc(uint32_t name)
{
    return name % HF_CONNECTED_PROCS;
}

/* For an id as the job with that number has it. One that can have no full name stays as it is. */
static inline uint32_t hf_connected_export(uint32_t number, uint32_t id)
{
    return id < HF_CONNECTED_PROCS && number ? HF_CONNECTED_MARK + number * HF_CONNECTED_PROCS + id : id;
}

static inline uint32_t hf_connected_import(uint32_t number, uint32_t name)
{
    return hf_is_foreign(name) && hf_connected_number(name) == number ? hf_connected_proc(name) : name;
}
