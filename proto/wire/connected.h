/* Names for the processes of other jobs. Each job has a number, which is unique among the running jobs of its standing
 * cluster, or among its user's private jobs from one machine. A process's "full name" combines its job's number with
 * its process id.
 *
 * A job refers to its own processes by their ids, and to other jobs' processes by their full names. So an id is
 * converted to a full name when it is sent to another job, and converted back when it returns to its own job. */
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

/* Returns the full name of process `id` of job `number`. Returns `id` unchanged if it is already a full name, if it is
 * too high to have one, or if `number` is 0. */
static inline uint32_t hf_connected_export(uint32_t number, uint32_t id)
{
    return id < HF_CONNECTED_PROCS && number ? HF_CONNECTED_MARK + number * HF_CONNECTED_PROCS + id : id;
}

static inline uint32_t hf_connected_import(uint32_t number, uint32_t name)
{
    return hf_is_foreign(name) && hf_connected_number(name) == number ? hf_connected_proc(name) : name;
}
