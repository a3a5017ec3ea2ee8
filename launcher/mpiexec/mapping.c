#include "launcher/mpiexec/mapping.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "proto/board.h"

/* In the order of Hf__Part, and then other names. */
#define PART_NAMES "core|hwthread|l3cache|numa|package|socket|l2cache|l1cache"

enum { PART_NAME_COUNT = 8 };

static Hf__Part part_named(int choice)
{
    static const Hf__Part others[] = {HF__PART__PART_PACKAGE, HF__PART__PART_CORE, HF__PART__PART_CORE};
    return choice <= HF__PART__PART_PACKAGE ? (Hf__Part)choice : others[choice - HF__PART__PART_PACKAGE - 1];
}

void hf_set_width(struct hf_options *options, const char *option, const char *value)
{
    options->affinity.width = hf_parse_count(option, value, 1, HF_SEAT_LIMIT);
}

void hf_use_threads(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    if (options->affinity.bind_to == HF__PART__PART_CORE)
        options->affinity.bind_to = HF__PART__PART_THREAD;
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
    options->ranks_per_part = options->affinity.run = hf_parse_count(option, value, 1, HF_SEAT_LIMIT);
    options->affinity.spread_over = HF__PART__PART_PACKAGE;
}

static void apply_modifier(struct hf_options *options, const char *option, const char *word)
{
    if (!strncasecmp(word, "pe=", 3))
        hf_set_width(options, "PE", word + 3);
    else if (!strcasecmp(word, "hwtcpus"))
        hf_use_threads(options, option, NULL);
    else
        hf_parse_choice(option, word, "PE=N|HWTCPUS|CORECPUS|SPAN|OVERSUBSCRIBE|NOOVERSUBSCRIBE");
}

void hf_set_mapping(struct hf_options *options, const char *option, const char *value)
{
    enum { NODE = PART_NAME_COUNT, SLOT };
    char *copy = hf_format("%s", value), *rest = copy, *word = strsep(&rest, ":");
    uint32_t count = 0;
    if (!strcasecmp(word, "ppr")) {
        char *number = strsep(&rest, ":");
        if (!(word = strsep(&rest, ":")))
            hf_usage_error("%s takes ppr:N:node or ppr:N:package, not '%s'", option, value);
        count = hf_parse_count("the count after ppr", number, 1, HF_SEAT_LIMIT);
    }
    int choice = *word || !rest ? hf_parse_choice(option, word, PART_NAMES "|node|slot") : SLOT;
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
