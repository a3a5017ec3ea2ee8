#include "launcher/mpiexec/rank_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "launcher/mpiexec/allocation.h"
#include "launcher/mpiexec/slurm.h"
#include "proto/base/map.h"
#include "proto/base/procs.h"
#include "proto/cli/text_file.h"
#include "proto/wire/message.h"

enum { HIGHEST_CORE = 65535 };

struct line {
    char *host;
    Hf__Pinning *pinning;
};

/* The hosts that "+n2" counts through. */
static struct hf_host_list offered;

static Hf__Pinning *read_slots(char *text)
{
    Hf__Pinning *pinning = HF_NEW_MESSAGE(Pinning, pinning, );
    if (strchr(text, ':')) {
        pinning->within_case = HF__PINNING__WITHIN_PACKAGE;
        pinning->package = hf_parse_count("a package", hf_trim(strsep(&text, ":")), 0, HIGHEST_CORE);
    }
    for (char *range; strcmp(text ? hf_trim(text) : "*", "*") && (range = strsep(&text, ","));) {
        uint32_t first = hf_parse_count("a core", hf_trim(strsep(&range, "-")), 0, HIGHEST_CORE);
        uint32_t last = range ? hf_parse_count("a range's last core", hf_trim(range), first, HIGHEST_CORE) : first;
        *HF_APPEND(pinning->cores, pinning->n_cores) = first;
        *HF_APPEND(pinning->cores, pinning->n_cores) = last - first + 1;
    }
    return pinning;
}

static char *host_named(const char *name)
{
    if (strncasecmp(name, "+n", 2))
        return hf_format("%s", name);
    uint32_t index = hf_parse_count("the number after +n", name + 2, 0, HF_HOST_LIMIT);
    if (index >= offered.count)
        hf_usage_error("%s counts from 0 through the hosts of --host, a hostfile or the allocation, and there are %zu",
                       name, offered.count);
    return hf_format("%s", offered.hosts[index]->name);
}

static void read_line(void *lines, char *text)
{
    char word[8] = "", number[16], host[320], key[8] = "slot";
    int end = 0, more = 0;
    text[strcspn(text, "#")] = '\0';
    hf_replace_all(text, "\u00a0", ' ');
    if (!*hf_trim(text))
        return;
    sscanf(text, " %7[A-Za-z] %15[^= \t] = %319s %n", word, number, host, &end);
    if (end && text[end])
        sscanf(text + end, "%7[A-Za-z] = %n", key, &more);
    if (!end || strcasecmp(word, "rank") || (text[end] && !more) ||
        (strcasecmp(key, "slot") && strcasecmp(key, "slots")))
        hf_usage_error("expected a line such as 'rank 0=host slot=0-3', not '%.80s'", hf_trim(text));
    uint32_t rank = hf_parse_count("a rank", number, 0, HF_PROC_LIMIT - 1);
    struct line line = {host_named(host), read_slots(more ? text + end + more : (char[]){"*"})};
    if (hf_map_add(lines, rank, hf_duplicate(&line, sizeof line)))
        hf_usage_error("rank %u is given twice", rank);
}

/* Returns how many ranks the job has. */
static uint64_t count_ranks(const Hf__JobSpec *spec, size_t line_count)
{
    uint64_t ranks = 0;
    for (size_t i = 0; i < spec->n_apps; i++)
        ranks += spec->apps[i]->ranks ? spec->apps[i]->ranks : spec->n_apps == 1 ? line_count : 1;
    return ranks;
}

void hf_rank_file_apply(struct hf_options *options)
{
    static struct hf_map lines;
    struct hf_host_list *hosts = &options->programs[0].hosts;
    for (size_t i = 1; i < options->spec.n_apps; i++)
        if (options->programs[i].hosts.count)
            hf_usage_error("with a rank file, a program cannot have hosts of its own");
    if (options->virtual_nodes || options->ranks_per_node || options->by_node)
        hf_usage_error(
            "a rank file places the ranks, so it cannot be used with --virtual-nodes, -ppn or --map-by node");
    offered = hosts->count ? *hosts : hf_slurm_allocation();
    offered = offered.count ? offered : hf_batch_allocation();
    *hosts = (struct hf_host_list){0};
    hf_text_file_read(options->rank_file, HF_LAUNCH_FILE, read_line, &lines);
    for (uint32_t rank = 0, count = (uint32_t)HF_MAX(count_ranks(&options->spec, lines.count), 1); rank < count;
         rank++) {
        const struct line *line = hf_map_get(&lines, rank);
        if (!line)
            hf_usage_error("%s has no line for rank %u", options->rank_file, rank);
        char *entry = hf_format("%s slots=1", line->host);
        hf_host_list_add(hosts, entry);
        hf_host_list_merge_last(hosts);
        free(entry);
        *HF_APPEND(options->affinity.pinnings, options->affinity.n_pinnings) = line->pinning;
    }
    options->spec.pinned = true;
}
