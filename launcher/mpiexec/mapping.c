#include "launcher/mpiexec/mapping.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "proto/layout/control_block.h"
#include "proto/loop/machine.h"

/* The names of a node's hardware levels, in the order of Hf__Part. The last two are aliases: socket means package, and
 * l1cache means core. */
#define PART_NAMES "core|hwthread|l3cache|numa|package|l2cache|socket|l1cache"

enum { PART_NAME_COUNT = 8, NODE = PART_NAME_COUNT, SLOT };

static Hf__Part part_named(int choice)
{
    static const Hf__Part others[] = {HF__PART__PART_PACKAGE, HF__PART__PART_CORE};
    return choice <= HF__PART__PART_L2_CACHE ? (Hf__Part)choice : others[choice - HF__PART__PART_L2_CACHE - 1];
}

void hf_set_width(struct hf_options *options, const char *option, const char *value)
{
    options->affinity.width = hf_parse_count(option, value, 1, HF_MAILBOX_LIMIT);
}

void hf_use_threads(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->threads_are_cores = true;
}

void hf_set_binding(struct hf_options *options, const char *option, const char *value)
{
    char *copy = hf_format("%s", value), *rest = copy;
    int choice = hf_parse_choice(option, strsep(&rest, ":"), PART_NAMES "|none");
    options->spec.binding = choice == PART_NAME_COUNT ? HF__BINDING__BINDING_NONE : HF__BINDING__BINDING_CORE;
    if (choice < PART_NAME_COUNT)
        options->affinity.bind_to = part_named(choice);
    for (char *word; (word = strsep(&rest, ":,"));) {
        if (*word >= '0' && *word <= '9')
            hf_set_width(options, option, word);
        else
            hf_parse_choice(option, word, "overload-allowed|if-supported");
    }
    free(copy);
}

void hf_set_binding_report(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->affinity.report = true;
}

void hf_map_by_node(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->by_node = true;
}

void hf_map_one_per_node(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->ranks_per_node = 1;
}

void hf_map_per_package(struct hf_options *options, const char *option, const char *value)
{
    options->ranks_per_part = options->affinity.run = hf_parse_count(option, value, 1, HF_MAILBOX_LIMIT);
    options->affinity.spread_over = HF__PART__PART_PACKAGE;
}

void hf_forbid_oversubscription(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->no_oversubscribe = true;
}

void hf_set_ranking(struct hf_options *options, HF_UNUSED const char *option, const char *value)
{
    options->rank_by = value;
}

static void apply_modifier(struct hf_options *options, const char *option, const char *word)
{
    enum { WIDTH, THREADS, CORES, OVERSUBSCRIBE, NO_OVERSUBSCRIBE };
    if (!strncasecmp(word, "pe=", 3)) {
        hf_set_width(options, "PE", word + 3);
        return;
    }
    if (!strcasecmp(word, "span"))
        hf_usage_error("%s does not take SPAN; --map-by node or ppr:N:package spreads ranks over the hosts", option);
    int choice = hf_parse_choice(option, word, "PE=N|HWTCPUS|CORECPUS|OVERSUBSCRIBE|NOOVERSUBSCRIBE");
    if (choice == THREADS || choice == CORES)
        options->threads_are_cores = choice == THREADS;
    options->spec.oversubscribe |= choice == OVERSUBSCRIBE;
    options->no_oversubscribe |= choice == NO_OVERSUBSCRIBE;
}

void hf_set_mapping(struct hf_options *options, const char *option, const char *value)
{
    if (!strncasecmp(value, "rankfile:file=", strlen("rankfile:file="))) {
        options->rank_file = strchr(value, '=') + 1;
        return;
    }
    char *copy = hf_format("%s", value), *rest = copy, *word = strsep(&rest, ":");
    uint32_t count = 0;
    if (!strcasecmp(word, "ppr")) {
        char *number = strsep(&rest, ":");
        if (!(word = strsep(&rest, ":")))
            hf_usage_error("%s takes ppr:N:node or ppr:N:package, not '%s'", option, value);
        count = hf_parse_count("the count after ppr", number, 1, HF_MAILBOX_LIMIT);
    }
    int choice = *word || !rest ? hf_parse_choice(option, word, PART_NAMES "|node|slot") : SLOT;
    if (choice == SLOT && count)
        hf_usage_error("%s takes ppr:N:node or ppr:N:package, not '%s'", option, value);
    if (*word)
        options->by_node = choice == NODE && !count;
    if (choice == NODE && count)
        options->ranks_per_node = count;
    if (choice < NODE) {
        options->affinity.spread_over = part_named(choice);
        options->ranks_per_part = options->affinity.run = count;
    }
    if (choice == HF__PART__PART_THREAD)
        hf_use_threads(options, option, NULL);
    while ((word = strsep(&rest, ":,")))
        apply_modifier(options, option, word);
    free(copy);
}

struct hf_layout hf_mapping_layout(const struct hf_options *options)
{
    const Hf__Affinity *affinity = &options->affinity;
    return (struct hf_layout){{options->spec.binding, affinity->bind_to, affinity->spread_over, affinity->width,
                               options->ranks_per_node, options->ranks_per_part, options->by_node,
                               options->threads_are_cores, options->no_oversubscribe}};
}

void hf_mapping_check_late_option(const struct hf_options *options, const char *option, struct hf_layout before)
{
    struct hf_layout after = hf_mapping_layout(options);
    for (size_t i = 0; i < HF_COUNT_OF(after.settings); i++)
        if (before.settings[i] && after.settings[i] != before.settings[i])
            hf_usage_error("%s holds for the whole job, so programs cannot differ in it; each can have its own --host, "
                           "and its own cores by -env OMP_NUM_THREADS",
                           option);
    if (memcmp(&before, &after, sizeof after))
        fprintf(stderr, "mpiexec: %s holds for the whole job, also for the programs before it\n", option);
}

/* Exits unless --rank-by agrees with the mapping. Ranks are always numbered in the order in which they are placed. */
static void check_ranking(struct hf_options *options)
{
    int choice = hf_parse_choice("--rank-by", options->rank_by, PART_NAMES "|node|slot|fill");
    Hf__Part spread = options->ranks_per_part ? HF__PART__PART_CORE : options->affinity.spread_over;
    Hf__Part wanted = choice < NODE ? part_named(choice) : HF__PART__PART_CORE;
    /* If each host has a fixed number of ranks, let --rank-by override the choice between by node and by slot. Each
     * host gets as many ranks either way, and only their numbering changes. */
    if (options->ranks_per_node)
        options->by_node = choice == NODE;
    bool both_consecutive = spread <= HF__PART__PART_THREAD && wanted <= HF__PART__PART_THREAD;
    if (options->by_node != (choice == NODE) || (spread != wanted && !both_consecutive))
        hf_usage_error("ranks are numbered as --map-by deals them out, and --rank-by %s asks for another order",
                       options->rank_by);
}

void hf_mapping_complete(struct hf_options *options)
{
    if (options->no_oversubscribe && options->spec.oversubscribe)
        hf_usage_error("oversubscription is both allowed and forbidden");
    if (options->threads_are_cores && options->affinity.bind_to == HF__PART__PART_CORE)
        options->affinity.bind_to = HF__PART__PART_THREAD;
    if (options->ranks_per_part) {
        uint32_t most = options->ranks_per_part * hf_part_count(options->affinity.spread_over);
        if (options->ranks_per_node > most)
            hf_usage_error("%u ranks are to go on each host, but the count for each of its parts gives only %u",
                           options->ranks_per_node, most);
        options->ranks_per_node = options->ranks_per_node ? options->ranks_per_node : most;
    }
    if (options->rank_by)
        check_ranking(options);
}
