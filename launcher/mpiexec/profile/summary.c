#include "launcher/mpiexec/profile/summary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/mpiexec/profile/blame.h"
#include "proto/cli/symbols.h"

/* A table's row: a sum over the ranks. */
struct row {
    double weight; /* rows are listed by this, greatest first */
    Hf__CallSite sum;
    const struct hf_profiled_rank *rank;
};

struct rows {
    struct row **all;
    size_t count;
    struct hf_map by_key;
};

static struct hf_symbols symbols;

struct hf_duration hf_fine_duration_of(double ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    struct hf_duration duration;
    size_t unit = 0;
    for (; ns >= 999.5 && unit + 1 < HF_COUNT_OF(units); unit++)
        ns /= 1000;
    snprintf(duration.text, sizeof duration.text, "%.*f %s", !unit ? 0 : (ns < 9.995) + (ns < 99.95), ns, units[unit]);
    return duration;
}

struct hf_duration hf_profiled_rank_name(const struct hf_profiled_rank *rank)
{
    struct hf_duration name;
    int length = rank->world > 1 ? sprintf(name.text, "%u:", rank->world) : 0;
    sprintf(name.text + length, "%u", rank->rank);
    return name;
}

static struct row *row_for(struct rows *rows, uint64_t key)
{
    struct row *row = hf_map_get(&rows->by_key, key);
    if (!row)
        hf_map_put(&rows->by_key, key, row = *HF_APPEND(rows->all, rows->count) = hf_allocate(sizeof *row));
    return row;
}

static int heaviest_first(const void *one, const void *other)
{
    const struct row *a = *(void *const *)one, *b = *(void *const *)other;
    return (a->weight < b->weight) - (a->weight > b->weight);
}

/* Returns how many of the rows are to be shown. */
static size_t sort_rows(struct rows *rows, size_t limit)
{
    if (rows->count)
        qsort(rows->all, rows->count, sizeof *rows->all, heaviest_first);
    return HF_MIN(rows->count, limit);
}

static void free_rows(struct rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        free(rows->all[i]);
    free(rows->all);
    hf_map_clear(&rows->by_key);
}

#define MEAN(job, field)                             \
    ({                                               \
        double sum_ = 0;                             \
        for (size_t i_ = 0; i_ < (job)->count; i_++) \
            sum_ += (double)(job)->ranks[i_]->field; \
        sum_ / (double)(job)->count;                 \
    })

static struct hf_table table_of_calls(const struct hf_profiled_job *job, size_t limit, bool by_site)
{
    struct rows rows = {0};
    for (size_t i = 0; i < job->count; i++) {
        for (size_t k = 0; k < job->ranks[i]->profile->n_sites; k++) {
            const Hf__CallSite *site = job->ranks[i]->profile->sites[k];
            struct row *row = row_for(&rows, hf_hash_text(hf_hash_text(0, site->call), by_site ? site->location : ""));
            row->sum.call = site->call;
            row->sum.location = site->location;
            row->sum.count += site->count;
            row->sum.waiting_ns += site->waiting_ns;
            row->sum.bytes += site->bytes;
            row->weight = (double)(row->sum.ns += site->ns);
        }
    }
    size_t shown = sort_rows(&rows, limit);
    for (size_t i = 0; by_site && i < shown; i++)
        hf_symbols_want(&symbols, rows.all[i]->sum.location);
    hf_symbols_look_up(&symbols);
    double ranks = (double)job->count, mean_ns = MEAN(job, profile->ns);
    struct hf_table table = hf_table_new("CALL >SHARE >TIME >WAITING >TRANSFER >CALLS >BYTES ?FROM");
    for (size_t i = 0; i < shown; i++) {
        const Hf__CallSite *sum = &rows.all[i]->sum;
        const char *from = by_site ? hf_symbols_text(&symbols, sum->location) : "";
        hf_table_add(&table, "%s", sum->call);
        hf_table_add(&table, "%.1f%%", 100 * (double)sum->ns / ranks / mean_ns);
        hf_table_add(&table, "%s", hf_fine_duration_of((double)sum->ns / ranks).text);
        hf_table_add(&table, "%s", hf_fine_duration_of((double)sum->waiting_ns / ranks).text);
        hf_table_add(&table, "%s", hf_fine_duration_of((double)(sum->ns - sum->waiting_ns) / ranks).text);
        hf_table_add(&table, "%" PRIu64, sum->count);
        hf_table_add(&table, "%s", sum->bytes ? hf_size_of(sum->bytes).text : "-");
        hf_table_add(&table, "%.*s", (int)strcspn(from, "\t"), from);
    }
    free_rows(&rows);
    return table;
}

static struct hf_table table_of_late_ranks(const struct hf_profiled_job *job, size_t limit)
{
    struct rows rows = {0};
    double *caused = hf_blame(job), all = MEAN(job, waiting_ns) * (double)job->count;
    for (size_t i = 0; i < job->count; i++)
        if (caused[i] > all / 1000)
            *row_for(&rows, i) = (struct row){.weight = caused[i], .rank = job->ranks[i]};
    struct hf_table table = hf_table_new(">RANK >SHARE >CAUSED >COMPUTED >WAITED NODE");
    for (size_t i = 0, shown = sort_rows(&rows, limit); i < shown; i++) {
        const struct hf_profiled_rank *rank = rows.all[i]->rank;
        hf_table_add(&table, "%s", hf_profiled_rank_name(rank).text);
        hf_table_add(&table, "%.1f%%", HF_MIN(100 * rows.all[i]->weight / all, 100));
        hf_table_add(&table, "%s", hf_fine_duration_of(rows.all[i]->weight).text);
        hf_table_add(&table, "%s",
                     hf_fine_duration_of(HF_MAX((double)rank->profile->ns - (double)rank->in_calls_ns, 0)).text);
        hf_table_add(&table, "%s", hf_fine_duration_of((double)rank->waiting_ns).text);
        hf_table_add(&table, "%s", rank->profile->node);
    }
    free(caused);
    free_rows(&rows);
    return table;
}

static struct hf_table table_of_sizes(const struct hf_profiled_job *job)
{
    enum { BITS_IN_A_ROW = 4, ROWS = 12 };
    uint64_t messages[ROWS] = {0}, bytes[ROWS] = {0};
    for (size_t i = 0; i < job->count; i++) {
        const Hf__Profile *profile = job->ranks[i]->profile;
        for (size_t bits = 0; bits < HF_MIN(profile->n_messages, profile->n_message_bytes); bits++) {
            size_t row = HF_MIN((HF_MAX(bits, 1) - 1) / BITS_IN_A_ROW, ROWS - 1);
            messages[row] += profile->messages[bits];
            bytes[row] += profile->message_bytes[bits];
        }
    }
    struct hf_table table = hf_table_new(">UNDER >MESSAGES >BYTES");
    for (size_t row = 0; row < ROWS; row++) {
        if (messages[row]) {
            hf_table_add(&table, "%s", hf_size_of(1ull << (row + 1) * BITS_IN_A_ROW).text);
            hf_table_add(&table, "%" PRIu64, messages[row]);
            hf_table_add(&table, "%s", hf_size_of(bytes[row]).text);
        }
    }
    return table;
}

static void add_cost(struct hf_buffer *text, double count, const char *what, double ns)
{
    if (count >= 0.5)
        hf_buffer_print(text, "%s%.0f %s%s cost %s.", text->size ? " " : "", count, what, count < 1.5 ? "" : "s",
                        hf_fine_duration_of(ns).text);
}

struct hf_profile_summary hf_profile_summarize(const struct hf_profiled_job *job, size_t row_limit)
{
    double ns = MEAN(job, profile->ns), in_calls = MEAN(job, in_calls_ns), waiting = MEAN(job, waiting_ns), longest = 0;
    for (size_t i = 0; i < job->count; i++)
        longest = HF_MAX(longest, (double)job->ranks[i]->profile->ns);
    struct hf_buffer costs = {0};
    add_cost(&costs, MEAN(job, profile->checkpoints), "checkpoint", MEAN(job, profile->checkpoint_ns));
    add_cost(&costs, MEAN(job, profile->snapshots), "snapshot", MEAN(job, profile->snapshot_ns));
    /* The profiles know nothing of the work that a restart has undone. */
    add_cost(&costs, job->failures, "failure",
             MEAN(job, profile->recovery_ns) + (job->restarts ? HF_MAX((double)job->ns - longest, 0) : 0));
    return (struct hf_profile_summary){
        hf_format("%zu rank%s over %s: %.0f%% computing, %.0f%% waiting, %.0f%% transferring", job->count,
                  job->count > 1 ? "s" : "", hf_fine_duration_of(longest).text, 100 * HF_MAX(1 - in_calls / ns, 0),
                  100 * waiting / ns, 100 * (in_calls - waiting) / ns),
        hf_buffer_to_text(&costs),
        {{"Time of the average rank, by call", table_of_calls(job, row_limit, false)},
         {"The same, by call site", table_of_calls(job, row_limit, true)},
         {"Ranks that made others wait", table_of_late_ranks(job, row_limit)},
         {"Messages by size, with those inside collectives", table_of_sizes(job)}}};
}
