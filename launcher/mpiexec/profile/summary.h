/* What the ranks' profiles add up to. The terminal and the page show the same sections. */
#pragma once

#include "profile.pb-c.h"
#include "proto/base/map.h"
#include "proto/cli/table.h"

struct hf_profiled_rank {
    uint32_t world, rank, proc;
    Hf__Profile *profile;
    size_t index; /* in the job's list */
    uint64_t in_calls_ns, waiting_ns;
};

struct hf_profiled_job {
    struct hf_profiled_rank **ranks; /* in order, and at least one */
    size_t count;
    struct hf_map by_proc;
    uint32_t failures, restarts;
    uint64_t ns; /* from its start until the last profile came, with all that restarts have undone */
};

enum { HF_PROFILE_SECTIONS = 4 };

struct hf_profile_summary {
    char *headline, *costs; /* `costs` is empty if nothing was saved and nothing failed */
    struct hf_profile_section {
        const char *title;
        struct hf_table table;
    } sections[HF_PROFILE_SECTIONS];
};

/* Each table has at most `row_limit` rows. */
struct hf_profile_summary hf_profile_summarize(const struct hf_profiled_job *job, size_t row_limit);

/* "3", or "2:3" for rank 3 of the spawned world 2. */
struct hf_duration hf_profiled_rank_name(const struct hf_profiled_rank *rank);

/* Three digits and a unit, such as "1.25 ms". */
struct hf_duration hf_fine_duration_of(double ns);

/* Returns one self-contained HTML page. It is in page.c. */
char *hf_profile_page(const struct hf_profiled_job *job, const char *command);
