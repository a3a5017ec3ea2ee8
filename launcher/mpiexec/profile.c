#include "launcher/mpiexec/profile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/mpiexec/console.h"
#include "launcher/mpiexec/profile/summary.h"
#include "proto/wire/message.h"

enum { ROWS_ON_TERMINAL = 8 };

static const struct hf_options *options;
static struct hf_profiled_job job;
static struct hf_map by_rank;
static uint64_t began_ns;

void hf_profile_prepare(const struct hf_options *given)
{
    options = given;
    if (options->spec.profile && options->spec.detach)
        hf_usage_error("--profile needs mpiexec to stay, so it cannot be used with --detach");
    if (!options->profile_file)
        return;
    bool is_new = access(options->profile_file, F_OK);
    int fd = open(options->profile_file, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    if (fd < 0)
        hf_usage_error("cannot write the profile to %s: %s", options->profile_file, strerror(errno));
    close(fd);
    if (is_new)
        unlink(options->profile_file);
}

/* A rank that runs to its end again, after a restart, replaces its profile. */
void hf_profile_take(const Hf__Output *output)
{
    uint64_t key = (uint64_t)output->world << 32 | output->rank;
    Hf__Profile *profile = hf_message_decode(&hf__profile__descriptor, output->profile);
    struct hf_profiled_rank *rank = hf_map_get(&by_rank, key);
    if (!profile)
        return;
    if (!rank)
        hf_map_put(&by_rank, key, rank = *HF_APPEND(job.ranks, job.count) = hf_allocate(sizeof *rank));
    hf_message_free(rank->profile);
    job.ns = hf_now_ns() - began_ns;
    *rank = (struct hf_profiled_rank){
        .world = output->world, .rank = output->rank, .proc = output->proc, .profile = profile};
    for (size_t i = 0; i < profile->n_sites; i++) {
        rank->in_calls_ns += profile->sites[i]->ns;
        rank->waiting_ns += profile->sites[i]->waiting_ns;
    }
}

void hf_profile_note_start(void)
{
    began_ns = began_ns ? began_ns : hf_now_ns();
}

void hf_profile_note_restart(void)
{
    job.restarts++;
}

void hf_profile_note_event(const Hf__Event *event)
{
    job.failures += event->kind == HF__EVENT__KIND__RANK_LOST || event->kind == HF__EVENT__KIND__NODE_LOST;
}

static int compare_ranks(const void *one, const void *other)
{
    const struct hf_profiled_rank *a = *(void *const *)one, *b = *(void *const *)other;
    return a->world != b->world ? (int)a->world - (int)b->world : (int)a->rank - (int)b->rank;
}

static void print_summary(void)
{
    static struct hf_profile_summary summary;
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    summary = hf_profile_summarize(&job, ROWS_ON_TERMINAL);
    hf_print_to(stream);
    hf_print_line(HF_PLAIN, "mpiexec: profile of %s", summary.headline);
    if (*summary.costs)
        hf_print_line(HF_PLAIN, "%s", summary.costs);
    for (struct hf_profile_section *each = summary.sections; each < summary.sections + HF_PROFILE_SECTIONS; each++) {
        if (each->table.cell_count > each->table.columns) {
            hf_print_line(HF_PLAIN, "%s", "");
            hf_print_line(HF_PLAIN, "%s:", each->title);
            hf_table_print(&each->table);
        }
    }
    fclose(stream);
    hf_console_write(STDERR_FILENO, text, size, NULL, NULL);
    free(text);
}

static void write_page(void)
{
    struct hf_buffer words = {0};
    for (size_t i = 0; i < options->spec.n_apps; i++)
        for (size_t k = 0; k < options->spec.apps[i]->n_argv; k++)
            hf_buffer_print(&words, "%s%s", k ? " " : i ? " : " : "", options->spec.apps[i]->argv[k]);
    char *command = hf_buffer_to_text(&words), *page = hf_profile_page(&job, command);
    hf_console_write_file(options->profile_file, true, page, strlen(page));
    free(command);
    free(page);
}

void hf_profile_report(void)
{
    if (options->spec.profile && !job.count)
        hf_console_say("there is no profile, since no rank reached MPI_Finalize");
    if (!job.count)
        return;
    qsort(job.ranks, job.count, sizeof *job.ranks, compare_ranks);
    for (size_t i = 0; i < job.count; i++) {
        job.ranks[i]->index = i;
        hf_map_put(&job.by_proc, job.ranks[i]->proc, job.ranks[i]);
    }
    print_summary();
    if (options->profile_file)
        write_page();
}
