/* The stacks command. */
#include <grp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/holdfast/json.h"
#include "launcher/holdfast/views.h"
#include "proto/cli/ranges.h"
#include "proto/cli/symbols.h"
#include "proto/wire/stacks.h"

enum { NO_GROUP = 65534 };

static bool is_in(const char *location, const char *const *libraries)
{
    const char *file = strrchr(location, '/') ? strrchr(location, '/') : strrchr(location, ':');
    while (file && *libraries && strncmp(file + 1, *libraries, strlen(*libraries)))
        libraries++;
    return file && *libraries;
}

#define IS_IN(location, ...) is_in(location, (const char *const[]){__VA_ARGS__, NULL})
#define HOLDFAST "libmpi_abi.", "libmpi.", "libmpifort", "libmpi_mpifh."

/* Where a waiting rank is within Holdfast changes from moment to moment, and would keep equal stacks apart. So this
 * returns the frame at which the program entered it, or -1 if the thread is not in an MPI call. */
static long entry_frame(const Hf__Stack *stack)
{
    long entry = -1;
    for (size_t i = 0; i < stack->n_frames; i++) {
        if (IS_IN(stack->frames[i], HOLDFAST))
            entry = (long)i;
        else if (!IS_IN(stack->frames[i], "libc.", "libpthread.", "linux-vdso", "libuc", "libfabric.", "libasan."))
            break;
    }
    return entry;
}

/* Drops the P of PMPI_Send, and that of Fortran's pmpi_send_. */
static char *name_of_call(const char *text)
{
    text = strrchr(text, '\t') ? strrchr(text, '\t') + 1 : text;
    text += !strncasecmp(text, "pmpi", strlen("pmpi"));
    return hf_format("%.*s", (int)strcspn(text, " "), text);
}

static Hf__Stack *in_words(const Hf__Stack *stack, const struct hf_symbols *symbols)
{
    Hf__Stack *made = HF_NEW_MESSAGE(Stack, stack, .main = stack->main, .n_processes = stack->n_processes,
                                     .processes = stack->processes);
    long entry = entry_frame(stack);
    if (entry >= 0)
        *HF_APPEND(made->frames, made->n_frames) = name_of_call(hf_symbols_text(symbols, stack->frames[entry]));
    for (size_t i = (size_t)(entry + 1); i < stack->n_frames; i++) {
        for (char *rest = hf_format("%s", hf_symbols_text(symbols, stack->frames[i])), *frame;
             (frame = strsep(&rest, "\t"));) {
            *HF_APPEND(made->frames, made->n_frames) = frame;
            if (!strncmp(frame, "main ", strlen("main ")))
                return made;
        }
    }
    return made;
}

/* Main threads first, and among those the odd ones out last, where they are seen. */
static int compare_stacks(const void *one, const void *other)
{
    const Hf__Stack *a = *(Hf__Stack *const *)one, *b = *(Hf__Stack *const *)other;
    if (a->main != b->main)
        return b->main - a->main;
    return a->n_processes != b->n_processes ? (int)b->n_processes - (int)a->n_processes
                                            : (int)a->processes[0] - (int)b->processes[0];
}

static char *name_ranks(const uint32_t *processes, size_t count, const struct hf_map *ranks)
{
    uint32_t *numbers[2] = {0};
    size_t counts[2] = {0};
    struct hf_map seen = {0};
    for (size_t i = 0; i < count; i++) {
        Hf__RankInfo *rank = hf_map_get(ranks, processes[i]);
        if (rank && !hf_map_add(&seen, rank->process, rank))
            *HF_APPEND(numbers[rank->spawned], counts[rank->spawned]) = rank->spawned ? rank->process : rank->rank;
    }
    struct hf_buffer text = {0};
    for (int spawned = 0; spawned < 2; spawned++) {
        if (counts[spawned])
            hf_append_ranges(&text, spawned ? "p" : "", numbers[spawned], counts[spawned]);
        free(numbers[spawned]);
    }
    hf_map_clear(&seen);
    return hf_buffer_to_text(&text);
}

static const char *plural_of(const char *ranks)
{
    return strpbrk(ranks, ",-") ? "s" : "";
}

static void print_stack(const Hf__Stack *stack)
{
    if (stack->main)
        hf_print_line(HF_BOLD, "rank%s %s", plural_of(stack->ranks), stack->ranks);
    else
        hf_print_line(HF_BOLD, "%zu other thread%s of rank%s %s", stack->n_processes, stack->n_processes > 1 ? "s" : "",
                      plural_of(stack->ranks), stack->ranks);
    for (size_t i = 0; i < stack->n_frames; i++)
        hf_print_line(HF_PLAIN, "    %s", stack->frames[i]);
}

static void warn_of_missing(const Hf__Report *report, const struct hf_map *ranks)
{
    struct hf_map answered = {0};
    uint32_t *missing = NULL;
    size_t count = 0;
    for (size_t i = 0; i < report->n_stacks; i++)
        for (size_t k = 0; k < report->stacks[i]->n_processes; k++)
            hf_map_put(&answered, report->stacks[i]->processes[k], &answered);
    HF_MAP_EACH (rank, ranks, Hf__RankInfo)
        if (rank->state <= HF__RANK_INFO__STATE__STOPPED && !hf_map_get(&answered, rank->process))
            *HF_APPEND(missing, count) = rank->process;
    if (count)
        hf_warn("no stack came from rank%s %s: a rank gives none while it is stopped, or before MPI_Init",
                count > 1 ? "s" : "", name_ranks(missing, count, ranks));
    hf_map_clear(&answered);
    free(missing);
}

int hf_command_stacks(void)
{
    static struct hf_symbols symbols;
    static struct hf_map ranks, index;
    static Hf__Stack **stacks;
    size_t count = 0;
    struct hf_job job = hf_job_named(hf_arguments.operands[0]);
    Hf__Report *report = hf_job_survey(job, HF__QUERY__KIND__STACKS);
    /* The job chooses which files are read, so root reads them only as the job's user. */
    if (!geteuid() && job.info->uid && (setgroups(0, NULL) || setgid(NO_GROUP) || setuid(job.info->uid)))
        hf_die("cannot become user %u: %m", job.info->uid);
    for (size_t i = 0; i < report->n_ranks; i++)
        hf_map_put(&ranks, report->ranks[i]->process, report->ranks[i]);
    for (size_t i = 0; i < report->n_stacks; i++)
        for (size_t k = (size_t)HF_MAX(entry_frame(report->stacks[i]), 0); k < report->stacks[i]->n_frames; k++)
            hf_symbols_want(&symbols, report->stacks[i]->frames[k]);
    hf_symbols_look_up(&symbols);
    for (size_t i = 0; i < report->n_stacks; i++)
        hf_stacks_merge(&stacks, &count, &index, in_words(report->stacks[i], &symbols));
    if (count)
        qsort(stacks, count, sizeof *stacks, compare_stacks);
    for (size_t i = 0; i < count; i++) {
        stacks[i]->ranks = name_ranks(stacks[i]->processes, stacks[i]->n_processes, &ranks);
        if (!hf_has_option(HF_OPTION_JSON))
            print_stack(stacks[i]);
    }
    warn_of_missing(report, &ranks);
    return hf_has_option(HF_OPTION_JSON) ? hf_print_json(stacks, count) : 0;
}
