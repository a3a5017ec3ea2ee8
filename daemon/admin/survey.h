/* A survey asks each of a job's nodes for the state of its ranks. It ends when all have answered, or after two seconds.
 *
 * A large job's questions and answers first go along its tree, so that no daemon needs a link to every node. A silent
 * daemon cuts off the nodes that are reached through it, so nodes that do not answer in time are then asked directly,
 * and the two seconds start only then. */
#pragma once

#include "daemon/job/job.h"
#include "proto/base/procs.h"

struct hf_survey {
    struct hf_map ranks;         /* Hf__RankSample by process id */
    struct hf_map communicators; /* Hf__Communicator by context id; only those whose process ids are valid */
    Hf__Survey **parts;
    size_t part_count;
    struct hf_map silent; /* nodes that have not answered, by id */
    bool partial;

    uint64_t number, job;
    Hf__Inquiry *inquiry;
    uint64_t *asked;
    size_t asked_count, awaited_count, bytes;
    struct hf_timer *timer;
    void (*done)(void *data);
    void *data;
};

/* Starts a survey, and calls `done` when it ends, unless it is freed first. Nodes that did not answer the survey
 * `earlier`, which may be NULL, are not asked again. */
struct hf_survey *hf_survey_start(const struct hf_job *job, Hf__Inquiry *inquiry, const struct hf_survey *earlier,
                                  void (*done)(void *data), void *data);

/* Accepts NULL. */
void hf_survey_free(struct hf_survey *survey);

/* Returns what the survey found out about a process, or NULL if the process's node did not report it. */
static inline const Hf__RankSample *hf_survey_rank(const struct hf_survey *survey, uint32_t proc)
{
    return hf_map_get(&survey->ranks, proc);
}
