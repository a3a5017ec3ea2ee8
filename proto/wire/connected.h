/* Naming the processes of other jobs. Each job of a standing cluster has a number, which is reused after HF_JOB_NUMBERS
 * jobs. A process's full name combines that number with its id.
 *
 * Within a job, its own processes go by their ids and others by their full names. So ids are turned into full names
 * whenever they leave a job, and back when they enter one. */
#pragma once

#include "proto/base/procs.h"

/* Only a job's first HF_CONNECTED_PROCS processes have full names. */
enum { HF_JOB_NUMBERS = 1 << 14, HF_CONNECTED_PROCS = 1 << 14, HF_CONNECTED_MARK = 1 << 30 };

/* Bits 28 and 29 are 0 in every process id and full name, so callers may store other data there. */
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

/* Turns an id in job `number` into a full name. An id that cannot have one is returned unchanged. */
static inline uint32_t hf_connected_export(uint32_t number, uint32_t id)
{
    return id < HF_CONNECTED_PROCS && number ? HF_CONNECTED_MARK + number * HF_CONNECTED_PROCS + id : id;
}

static inline uint32_t hf_connected_import(uint32_t number, uint32_t name)
{
    return hf_is_foreign(name) && hf_connected_number(name) == number ? hf_connected_proc(name) : name;
}
