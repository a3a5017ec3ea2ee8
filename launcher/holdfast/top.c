/* The top command. It shows the cluster's summary, its running jobs, and a row for each job on each node, in which one
 * character shows the state of each rank. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "launcher/holdfast/json.h"
#include "launcher/holdfast/views.h"
#include "proto/base/map.h"
#include "proto/cli/ranges.h"

enum { JOBS_LOOKED_INTO = 64, DEFAULT_ROWS = 24, DEFAULT_COLUMNS = 80 };

/* The ranks of one job on one node. */
struct part {
    uint32_t *ranks;
    size_t count;
    struct hf_buffer marks;
    double cpu_share;
    uint64_t resident_bytes;
    const Hf__RankInfo *longest_waiter;
    bool in_trouble;
};

/* Each process's CPU time at this screen refresh and at the previous one. The key is a hash of the job and proc ids.
 * The value is the time in milliseconds plus one, so that it is never NULL. */
static struct hf_map cpu_now, cpu_before;
static uint64_t frame_ms, last_frame_ms;
static struct termios saved_modes;
static bool has_keyboard;

static char mark_of(const Hf__RankInfo *rank)
{
    static const char marks[] = {[HF__RANK_INFO__STATE__STARTING] = '+', [HF__RANK_INFO__STATE__RUNNING] = '#',
                                 [HF__RANK_INFO__STATE__STOPPED] = 'T',  [HF__RANK_INFO__STATE__FINALIZED] = '-',
                                 [HF__RANK_INFO__STATE__EXITED] = '-',   [HF__RANK_INFO__STATE__LOST] = 'X',
                                 [HF__RANK_INFO__STATE__UNKNOWN] = '?'};
    return rank->wait ? '.' : (unsigned)rank->state < sizeof marks ? marks[rank->state] : '?';
}

/* Returns the fraction of a CPU that the rank has used since the previous refresh, or since the job began if there is
 * no previous reading. */
static double cpu_share_of(const Hf__JobInfo *job, const Hf__RankInfo *rank)
{
    uint64_t key = hf_hash_add(job->id, rank->process), before = (uintptr_t)hf_map_get(&cpu_before, key);
    if (!rank->resident_bytes)
        return 0;
    hf_map_put(&cpu_now, key, (void *)(uintptr_t)(rank->cpu_ms + 1));
    if (before && before <= rank->cpu_ms + 1)
        return (double)(rank->cpu_ms + 1 - before) / (double)HF_MAX(frame_ms - last_frame_ms, 1);
    return (double)rank->cpu_ms / (double)HF_MAX(job->elapsed_ms, 1);
}

static void add_to_part(struct part *part, const Hf__JobInfo *job, const Hf__RankInfo *rank)
{
    char mark = mark_of(rank);
    if (!rank->spawned)
        *HF_APPEND(part->ranks, part->count) = rank->rank;
    hf_buffer_append(&part->marks, &mark, 1);
    part->in_trouble |= strchr("TX?", mark) != NULL;
    part->cpu_share += cpu_share_of(job, rank);
    part->resident_bytes += rank->resident_bytes;
    if (rank->wait && (!part->longest_waiter || rank->wait->waited_ms > part->longest_waiter->wait->waited_ms))
        part->longest_waiter = rank;
}

static void add_row(struct hf_table *table, const Hf__JobInfo *job, const char *node, struct part *part)
{
    hf_table_add(table, "%s", node);
    hf_table_add(table, "%llx", (unsigned long long)job->id);
    hf_table_take(table, hf_fold_numbers(part->ranks, part->count), HF_PLAIN);
    hf_table_add(table, "%.0f%%", part->cpu_share * 100);
    hf_table_add(table, "%s", hf_size_of(part->resident_bytes).text);
    hf_table_take(table, hf_buffer_to_text(&part->marks),
                  part->in_trouble       ? HF_RED
                  : part->longest_waiter ? HF_YELLOW
                                         : HF_GREEN);
    hf_table_take(table, part->longest_waiter ? hf_describe_activity(part->longest_waiter) : hf_allocate(1), HF_PLAIN);
    free(part->ranks);
}

static int by_node(const void *one, const void *other)
{
    const Hf__RankInfo *a = *(Hf__RankInfo *const *)one, *b = *(Hf__RankInfo *const *)other;
    int order = strverscmp(a->node, b->node);
    order = order ? order : a->spawned - b->spawned;
    return order ? order : (int)a->rank - (int)b->rank;
}

/* Adds a row to the table for each node of the job. Returns false if the daemon has stopped answering. A job that has
 * just ended adds no rows, which is not an error. */
static bool add_job(struct hf_table *table, struct hf_connection *connection, const Hf__JobInfo *job)
{
    Hf__Query *query = HF_MESSAGE(Query, query, .kind = HF__QUERY__KIND__RANKS, .job = job->id);
    hf_connection_send(connection, HF_REQUEST(QUERY, .query = query));
    Hf__Reply *reply = hf_connection_receive(connection, HF_ANSWER_LIMIT_MS);
    size_t count = reply && reply->body_case == HF__REPLY__BODY_REPORT ? reply->report->n_ranks : 0;
    Hf__RankInfo **ranks = count ? reply->report->ranks : NULL;
    if (count)
        qsort(ranks, count, sizeof *ranks, by_node);
    for (size_t first = 0, end; first < count; first = end) {
        struct part part = {0};
        for (end = first; end < count && !strcmp(ranks[first]->node, ranks[end]->node); end++)
            add_to_part(&part, job, ranks[end]);
        add_row(table, job, ranks[first]->node, &part);
    }
    bool answered = reply;
    hf_message_free(reply);
    return answered;
}

static struct hf_table survey_ranks(const struct hf_clusters *clusters)
{
    struct hf_table table = hf_table_new("NODE JOB RANKS >CPU >MEMORY STATES ?LONGEST-WAIT");
    size_t looked_into = 0;
    hf_map_clear(&cpu_before);
    cpu_before = cpu_now;
    cpu_now = (struct hf_map){0};
    last_frame_ms = frame_ms;
    frame_ms = hf_now_ms();
    for (size_t i = 0; i < clusters->count; i++) {
        const Hf__Report *overview = clusters->all[i].overview;
        for (size_t k = 0; k < overview->n_jobs && looked_into < JOBS_LOOKED_INTO; k++) {
            if (!overview->jobs[k]->readable || overview->jobs[k]->state == HF__JOB_INFO__STATE__FINISHED)
                continue;
            looked_into++;
            if (!add_job(&table, clusters->all[i].connection, overview->jobs[k]))
                break;
        }
    }
    return table;
}

static void draw_frame(bool on_screen)
{
    struct hf_clusters clusters = on_screen ? hf_clusters_find(HF_ALL_JOBS) : hf_clusters_require(HF_ALL_JOBS);
    hf_clusters_name_users(&clusters);
    struct hf_table ranks = survey_ranks(&clusters);
    if (on_screen) {
        struct winsize size = {0};
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
        /* Leave the last row and column unused: writing a character in the last column, or a newline in the last row,
         * would scroll the screen. */
        hf_screen_begin((size.ws_row ? size.ws_row : DEFAULT_ROWS) - 1u,
                        (size.ws_col ? size.ws_col : DEFAULT_COLUMNS) - 1u);
        fputs("\033[H", stdout);
    }
    hf_print_summary(&clusters);
    hf_print_line(HF_PLAIN, "%s", "");
    hf_print_nodes(&clusters, false);
    hf_print_line(HF_PLAIN, "%s", "");
    hf_print_jobs(&clusters, true);
    hf_print_line(HF_PLAIN, "%s", "");
    hf_print_line(HF_FAINT, "# runs  . waits in MPI  T stopped  X lost  - done  + starts  ? no answer");
    hf_table_print(&ranks);
    fputs(on_screen ? "\033[J" : "", stdout);
    hf_flush_output();
    hf_clusters_close(&clusters);
}

static void restore_keyboard(void)
{
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &saved_modes);
}

static void on_signal(int number)
{
    restore_keyboard();
    signal(number, SIG_DFL);
    raise(number);
}

static void take_keyboard(void)
{
    has_keyboard = tcgetpgrp(STDIN_FILENO) == getpgrp() && !tcgetattr(STDIN_FILENO, &saved_modes);
    if (!has_keyboard)
        return;
    hf_before_dying = restore_keyboard;
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);
    signal(SIGQUIT, on_signal);
    struct termios modes = saved_modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

/* Waits until the next screen refresh is due or a key is pressed. Returns false if the user quits. */
static bool await_frame(int interval_ms)
{
    char key = 0;
    if (poll(&(struct pollfd){isatty(STDIN_FILENO) ? STDIN_FILENO : -1, POLLIN, 0}, 1, interval_ms) <= 0)
        return true;
    return read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q';
}

int hf_command_top(void)
{
    char *end = "";
    double interval_s = hf_arguments.interval ? strtod(hf_arguments.interval, &end) : 1;
    if (*end || !(interval_s >= 0.1 && interval_s <= 3600))
        hf_usage_error("--interval needs seconds from 0.1 to 3600, not '%s'", hf_arguments.interval);
    if (hf_has_option(HF_OPTION_ONCE) || !hf_output_is_terminal()) {
        draw_frame(false);
        return 0;
    }
    take_keyboard();
    do
        draw_frame(true);
    while (await_frame((int)(interval_s * 1000)));
    restore_keyboard();
    return 0;
}
