/* The page of --profile-file. It has no script, and needs no other file. */
#include <stdlib.h>
#include <string.h>

#include "launcher/mpiexec/profile/summary.h"

enum {
    ROWS_ON_PAGE = 30,
    /* In the pictures, neighbouring ranks share a row if there are more than this many. */
    MOST_ROWS = 64,
    COLUMNS = 120,
    MOST_LABELS = 16,
    MARGIN = 70,
    TIMELINE_WIDTH = 840,
    MATRIX_WIDTH = 448,
};

static const char style[] =
    "body{font:15px/1.45 system-ui,sans-serif;color:#1c2330;background:#fff;max-width:960px;margin:2em auto;padding:0 "
    "1em}"
    "h1{font-size:1.5em;margin:0;overflow-wrap:anywhere}h2{font-size:1.1em;margin:1.8em 0 .4em}p{margin:.4em 0}"
    "div{overflow-x:auto}table{border-collapse:collapse;font-variant-numeric:tabular-nums}"
    "th,td{padding:.2em .8em .2em 0;text-align:left;white-space:nowrap}th{font-size:.8em;color:#5a6475}"
    "tr+tr{border-top:1px solid #e3e6eb}.r{text-align:right;padding-left:.8em}"
    "svg{max-width:100%;font-size:12px;shape-rendering:crispEdges}text{fill:#5a6475}"
    "i{display:inline-block;width:.9em;height:.9em;margin:0 .3em 0 "
    "1em;vertical-align:-.1em}i:first-child{margin-left:0}"
    ".c{fill:#c9d6e8;background:#c9d6e8}.w{fill:#e08214;background:#e08214}.t{fill:#1f5fa8;background:#1f5fa8}";

static struct hf_buffer page;

#define PUT(...) hf_buffer_print(&page, __VA_ARGS__)

static void put_text(const char *text)
{
    char *printable = hf_format("%s", text);
    hf_make_printable(printable);
    for (const char *at = printable; *at; at++)
        PUT(strchr("<>&\"", *at) ? "&#%d;" : "%c", *at);
    free(printable);
}

static void put_section(struct hf_profile_section *section)
{
    const struct hf_table *table = &section->table;
    PUT("<h2>%s</h2>\n<div><table>", section->title);
    for (size_t i = 0; i < table->cell_count; i++) {
        const char *text = table->cells[i].text;
        bool is_heading = i < table->columns, is_optional = is_heading && *text == '?';
        bool is_empty = is_optional && (table->cell_count == table->columns || !*table->cells[i + table->columns].text);
        PUT("%s<t%c%s>", i % table->columns ? "" : "\n<tr>", is_heading ? 'h' : 'd',
            table->cells[i % table->columns].to_right ? " class=r" : "");
        put_text(is_empty ? "" : text + is_optional);
    }
    PUT("</table></div>\n");
    hf_table_free(&section->table);
}

static size_t ranks_in_a_row(const struct hf_profiled_job *job)
{
    return (job->count + MOST_ROWS - 1) / MOST_ROWS;
}

static size_t row_count(const struct hf_profiled_job *job)
{
    return (job->count + ranks_in_a_row(job) - 1) / ranks_in_a_row(job);
}

static void put_row_name(const struct hf_profiled_job *job, size_t row)
{
    size_t first = row * ranks_in_a_row(job), last = HF_MIN(first + ranks_in_a_row(job), job->count) - 1;
    PUT("%s", hf_profiled_rank_name(job->ranks[first]).text);
    if (last > first)
        PUT("-%s", hf_profiled_rank_name(job->ranks[last]).text);
}

static void put_row_labels(const struct hf_profiled_job *job, double row_height)
{
    for (size_t row = 0; row < row_count(job); row += (row_count(job) + MOST_LABELS - 1) / MOST_LABELS) {
        PUT("<text x=%d y=%.1f text-anchor=end>", MARGIN - 6, ((double)row + 0.5) * row_height + 4);
        put_row_name(job, row);
        PUT("</text>");
    }
}

/* The time that a row's ranks spent in each way in one column. */
struct cell {
    double running, in_calls, waiting;
};

static void add_to_cells(struct cell cells[COLUMNS], const Hf__Profile *profile, double offset_ns, double column_ns)
{
    double interval_ns = (double)HF_MAX(profile->interval_ns, 1);
    for (size_t column = 0; column < COLUMNS; column++) {
        double from = HF_MAX((double)column * column_ns - offset_ns, 0);
        double to = HF_MIN((double)(column + 1) * column_ns - offset_ns, (double)profile->ns);
        cells[column].running += HF_MAX(to - from, 0);
        for (size_t i = (size_t)(from / interval_ns); i < HF_MIN(profile->n_in_calls_ns, profile->n_waiting_ns); i++) {
            double start = (double)i * interval_ns, end = HF_MIN(start + interval_ns, (double)profile->ns);
            if (HF_MIN(to, end) <= HF_MAX(from, start))
                break;
            double share = (HF_MIN(to, end) - HF_MAX(from, start)) / (end - start);
            cells[column].in_calls += share * (double)profile->in_calls_ns[i];
            cells[column].waiting += share * (double)profile->waiting_ns[i];
        }
    }
}

/* Draws one of a row's three layers, each of which rises from the bottom to its share of each column. */
static void put_layer(const char *class, const struct cell cells[COLUMNS], double whole, double bottom, double height)
{
    PUT("<path class=%s d=\"M%d %.1f", class, MARGIN, bottom);
    for (const struct cell *cell = cells; cell < cells + COLUMNS; cell++) {
        double ns = *class == 'c' ? cell->running : *class == 'w' ? cell->in_calls : cell->in_calls - cell->waiting;
        PUT("V%.1fh%d", bottom - height * HF_MIN(ns / whole, 1), TIMELINE_WIDTH / COLUMNS);
    }
    PUT("V%.1fz\"/>\n", bottom);
}

static void put_timeline(const struct hf_profiled_job *job)
{
    uint64_t first_us = UINT64_MAX;
    double span_ns = 1, rows = (double)row_count(job), row_height = HF_MAX(HF_MIN(320 / rows, 36), 8);
    for (size_t i = 0; i < job->count; i++)
        first_us = HF_MIN(first_us, job->ranks[i]->profile->began_us);
    for (size_t i = 0; i < job->count; i++)
        span_ns = HF_MAX(span_ns, 1e3 * (double)(job->ranks[i]->profile->began_us - first_us) +
                                      (double)job->ranks[i]->profile->ns);
    PUT("<h2>Timeline of each rank</h2>\n<p><i class=c></i>computing<i class=w></i>waiting<i class=t></i>transferring\n"
        "<p><svg role=img aria-label=Timeline viewBox=\"0 0 %d %.0f\">",
        MARGIN + TIMELINE_WIDTH + 30, rows * row_height + 20);
    put_row_labels(job, row_height);
    for (size_t row = 0, next = 0; row < row_count(job); row++) {
        struct cell cells[COLUMNS] = {0};
        double whole = 0;
        for (; next < HF_MIN((row + 1) * ranks_in_a_row(job), job->count); next++, whole += span_ns / COLUMNS) {
            const Hf__Profile *profile = job->ranks[next]->profile;
            add_to_cells(cells, profile, 1e3 * (double)(profile->began_us - first_us), span_ns / COLUMNS);
        }
        for (const char *const *class = (const char *const[]){"c", "w", "t", NULL}; *class; class ++)
            put_layer(*class, cells, whole, (double)(row + 1) * row_height - 1, row_height - (row_height > 10 ? 3 : 1));
    }
    for (int quarter = 0; quarter <= 4; quarter++)
        PUT("<text x=%d y=%.0f text-anchor=middle>%s</text>", MARGIN + quarter * TIMELINE_WIDTH / 4,
            rows * row_height + 15, quarter ? hf_fine_duration_of(span_ns * quarter / 4).text : "0");
    PUT("</svg>\n");
}

static void put_matrix(const struct hf_profiled_job *job)
{
    static uint64_t bytes[MOST_ROWS][MOST_ROWS];
    uint64_t most = 0;
    for (size_t i = 0; i < job->count; i++) {
        for (size_t k = 0; k < job->ranks[i]->profile->n_peers; k++) {
            const Hf__PeerProfile *peer = job->ranks[i]->profile->peers[k];
            const struct hf_profiled_rank *to = hf_map_get(&job->by_proc, peer->proc);
            uint64_t sum = to ? bytes[i / ranks_in_a_row(job)][to->index / ranks_in_a_row(job)] += peer->bytes_sent : 0;
            most = HF_MAX(most, sum);
        }
    }
    size_t rows = row_count(job);
    double side = HF_MIN((double)MATRIX_WIDTH / (double)rows, 48), all = side * (double)rows;
    PUT("<h2>Who talks to whom</h2>\n<p>A row is a sender, and a column a receiver. The darkest square is %s. Point at "
        "one for its size.\n<p><svg role=img aria-label=Matrix width=%.0f viewBox=\"0 0 %.0f %.0f\">"
        "<rect x=%d width=%.1f height=%.1f fill=\"#f2f4f7\"/>",
        hf_size_of(most).text, MARGIN + all + 20, MARGIN + all + 20, all + 20, MARGIN, all, all);
    put_row_labels(job, side);
    for (size_t from = 0; from < rows; from++) {
        if (from % ((rows + MOST_LABELS / 2 - 1) / (MOST_LABELS / 2)) == 0) {
            PUT("<text x=%.1f y=%.0f text-anchor=middle>", MARGIN + ((double)from + 0.5) * side, all + 15);
            put_row_name(job, from);
            PUT("</text>");
        }
        for (size_t to = 0; to < rows; to++) {
            if (!bytes[from][to])
                continue;
            PUT("\n<rect class=t x=%.1f y=%.1f width=%.1f height=%.1f opacity=%.2f><title>", MARGIN + (double)to * side,
                (double)from * side, side, side, 0.1 + 0.9 * (double)bytes[from][to] / (double)most);
            put_row_name(job, from);
            PUT(" to ");
            put_row_name(job, to);
            PUT(": %s</title></rect>", hf_size_of(bytes[from][to]).text);
        }
    }
    PUT("</svg>\n");
}

char *hf_profile_page(const struct hf_profiled_job *job, const char *command)
{
    struct hf_profile_summary summary = hf_profile_summarize(job, ROWS_ON_PAGE);
    PUT("<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\n"
        "<title>Holdfast profile</title><style>%s</style>\n<h1>",
        style);
    put_text(command);
    PUT("</h1>\n<p>%s. %s\n", summary.headline, summary.costs);
    put_timeline(job);
    for (size_t i = 0; i < HF_PROFILE_SECTIONS; i++)
        put_section(&summary.sections[i]);
    put_matrix(job);
    free(summary.headline);
    free(summary.costs);
    return hf_buffer_to_text(&page);
}
