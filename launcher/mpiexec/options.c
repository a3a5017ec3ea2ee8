#include "launcher/mpiexec/options.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "launcher/mpiexec/hosts.h"
#include "proto/checkpoint.h"
#include "proto/message.h"
#include "proto/procs.h"
#include "proto/version.h"

enum {
    DEFAULT_MAX_RESTARTS = 10,
    VIRTUAL_NODE_LIMIT = 1024,
    SHORTEST_NODE_TIMEOUT_MS = 100,
    LONGEST_TIME_S = 365 * 24 * 3600
};

void hf_usage_error(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    hf_make_printable(text);
    fprintf(stderr, "mpiexec: %s\nTry 'mpiexec --help'.\n", text);
    _Exit(HF_STATUS_USAGE);
}

uint32_t hf_parse_count(const char *what, const char *text, uint32_t least, uint32_t most)
{
    char *end;
    unsigned long long value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || value < least || value > most)
        hf_usage_error("%s must be a whole number from %u to %u, not '%s'", what, least, most, text);
    return (uint32_t)value;
}

static uint64_t parse_time_ms(const char *what, const char *text, uint64_t least_ms)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"", 1000}, {"s", 1000}, {"ms", 1}, {"m", 60e3}, {"h", 3600e3}};
    char *unit;
    double value = strtod(text, &unit);
    for (size_t i = 0; unit != text && i < HF_COUNT_OF(units); i++) {
        double ms = value * units[i].ms + 0.5;
        if (!strcasecmp(unit, units[i].name) && value >= 0 && ms >= (double)least_ms && ms <= LONGEST_TIME_S * 1e3)
            return (uint64_t)ms;
    }
    hf_usage_error("%s must be a time from %g s to a year, such as 2, 0.5s or 200ms, not '%s'", what,
                   (double)least_ms / 1000, text);
}

/* The position of `value` among the choices, which are separated by '|'. */
static int parse_choice(const char *option, const char *value, const char *choices)
{
    const char *choice = choices;
    for (int at = 0; *choice; at++) {
        size_t length = strcspn(choice, "|");
        if (strlen(value) == length && !strncasecmp(value, choice, length))
            return at;
        choice += length + (choice[length] == '|');
    }
    hf_usage_error("%s takes %s, not '%s'", option, choices, value);
}

static Hf__App *current_app(struct hf_options *options)
{
    return options->spec.apps[options->spec.n_apps - 1];
}

static void set_ranks(struct hf_options *options, const char *option, const char *value)
{
    current_app(options)->ranks = hf_parse_count(option, value, 1, HF_PROC_LIMIT);
}

static void add_hosts(struct hf_options *options, HF_UNUSED const char *option, const char *value)
{
    hf_hosts_add_list(&options->spec, value);
}

static void set_agent(struct hf_options *options, const char *option, const char *value)
{
    if (!value[strspn(value, " \t")])
        hf_usage_error("%s needs a command", option);
    options->agent = value;
}

static void set_virtual_nodes(struct hf_options *options, const char *option, const char *value)
{
    options->virtual_nodes = hf_parse_count(option, value, 1, VIRTUAL_NODE_LIMIT);
}

static void set_binding(struct hf_options *options, const char *option, const char *value)
{
    options->spec.binding =
        parse_choice(option, value, "core|none") ? HF__BINDING__BINDING_NONE : HF__BINDING__BINDING_CORE;
}

static void set_policy(struct hf_options *options, const char *option, const char *value)
{
    options->spec.policy = (Hf__Policy)parse_choice(option, value, "abort|continue|restart");
}

static void set_max_restarts(struct hf_options *options, const char *option, const char *value)
{
    options->spec.max_restarts = hf_parse_count(option, value, 0, UINT32_MAX);
}

static void set_checkpoint_copies(struct hf_options *options, const char *option, const char *value)
{
    options->spec.checkpoint_copies = hf_parse_count(option, value, 1, HF_COPY_LIMIT);
}

static void set_checkpoint_directory(struct hf_options *options, const char *option, const char *value)
{
    if (!*value)
        hf_usage_error("%s needs a directory", option);
    options->spec.checkpoint_directory = (char *)value;
}

static void set_fault_tolerance(struct hf_options *options, const char *option, const char *value)
{
    options->spec.policy =
        parse_choice(option, value, "no|ulfm|mpi") ? HF__POLICY__POLICY_CONTINUE : HF__POLICY__POLICY_ABORT;
}

static void set_errhandler(struct hf_options *options, const char *option, const char *value)
{
    parse_choice(option, value, "mpi_errors_are_fatal|mpi_errors_abort|mpi_errors_return");
    options->initial_errhandler = value;
}

static void set_node_timeout(struct hf_options *options, const char *option, const char *value)
{
    options->node_timeout_ms = parse_time_ms(option, value, SHORTEST_NODE_TIMEOUT_MS);
}

static void set_pause_limit(struct hf_options *options, const char *option, const char *value)
{
    /* 0 would stand for the default. */
    options->pause_limit_ms = HF_MAX(parse_time_ms(option, value, 0), 1);
}

static void add_injection(struct hf_options *options, const char *option, const char *value)
{
    char what[8], index[16];
    int time_at = 0;
    if (sscanf(value, "%7[A-Za-z]=%15[0-9]@%n", what, index, &time_at) != 2 || !time_at)
        hf_usage_error("%s takes rank=N@TIME or node=N@TIME, not '%s'", option, value);
    Hf__Injection *injection = HF_MESSAGE(Injection, injection, .node = parse_choice(option, what, "rank|node"),
                                          .index = hf_parse_count(option, index, 0, HF_PROC_LIMIT),
                                          .after_ms = parse_time_ms(option, value + time_at, 0));
    *HF_APPEND(options->spec.injections, options->spec.n_injections) = hf_duplicate(injection, sizeof *injection);
}

static void print_help(struct hf_options *options, const char *option, const char *value);

static void print_version(HF_UNUSED struct hf_options *options, HF_UNUSED const char *option,
                          HF_UNUSED const char *value)
{
    printf("mpiexec (Holdfast) %s\n", HF_VERSION);
    _Exit(fflush(stdout) != 0);
}

/* Each name may be written with one dash or two. */
static const struct option {
    const char *names, *argument, *help;
    void (*apply)(struct hf_options *options, const char *option, const char *value);
} known_options[] = {
    {"n np", "N", "Start N ranks of the program that follows", set_ranks},
    {"host H hosts", "A:2,B:2", "Hosts and their slots, filled in order", add_hosts},
    {"agent", "CMD", "Start a remote daemon as CMD HOST COMMAND (default: ssh)", set_agent},
    {"virtual-nodes", "K", "Run K daemons on this machine, as if on K nodes", set_virtual_nodes},
    {"bind-to", "core|none", "Default: cores, if there are enough free ones", set_binding},
    {"on-failure", "POLICY", "For a lost rank: abort the job (default), continue, or restart it", set_policy},
    {"max-restarts", "N", "Restarts and repairs without ten healthy minutes between (default: 10)", set_max_restarts},
    {"with-ft", "no|ulfm|mpi", "Other names for abort and continue", set_fault_tolerance},
    {"initial-errhandler", "NAME", "mpi_errors_are_fatal (default), mpi_errors_abort or mpi_errors_return",
     set_errhandler},
    {"node-timeout", "S", "Silence after which a node is failed (default: 3)", set_node_timeout},
    {"pause-limit", "S", "How long a cut-off side waits (default: 600)", set_pause_limit},
    {"checkpoint-copies", "N", "Nodes that hold each checkpoint in memory (default: 2)", set_checkpoint_copies},
    {"checkpoint-dir", "D", "Also keep checkpoints on shared storage, for a later job", set_checkpoint_directory},
    {"inject", "rank=R@T|node=N@T", "Kill on cue, such as node=1@2s; repeatable", add_injection},
    {"help h", NULL, "Show this text", print_help},
    {"version V", NULL, "Show the version", print_version},
};

static void print_help(HF_UNUSED struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    printf("Usage: mpiexec [OPTION]... PROGRAM [ARGUMENT]... [: [-n N] PROGRAM [ARGUMENT]...]...\n\n");
    for (const struct option *known = known_options; known < known_options + HF_COUNT_OF(known_options); known++) {
        int length = (int)strcspn(known->names, " ");
        int width = printf("  %s%.*s %s", length > 1 ? "--" : "-", length, known->names,
                           known->argument ? known->argument : "");
        printf("%*s%s\n", HF_MAX(32 - width, 1), "", known->help);
    }
    printf("\nExample: mpiexec -n 8 --virtual-nodes 4 --on-failure continue --inject node=2@1s ./solver\n");
    _Exit(fflush(stdout) != 0);
}

static const struct option *find_option(const char *name, size_t length)
{
    for (size_t i = 0; i < HF_COUNT_OF(known_options); i++)
        for (const char *known = known_options[i].names; *known; known += strcspn(known, " "), known += *known == ' ')
            if (strcspn(known, " ") == length && !strncmp(known, name, length))
                return &known_options[i];
    return NULL;
}

/* Returns the next word to read. */
static char **parse_option(struct hf_options *options, char **word)
{
    const char *name = *word + 1 + ((*word)[1] == '-');
    size_t length = strcspn(name, "=");
    const struct option *known = find_option(name, length);
    char spelled[64];
    snprintf(spelled, sizeof spelled, "%.*s", (int)(name + length - *word), *word);
    if (!known)
        hf_usage_error("there is no option %s", spelled);
    const char *value = name[length] ? name + length + 1 : known->argument ? *++word : NULL;
    if (!known->argument != !value)
        hf_usage_error(value ? "%s takes no value" : "%s needs a value", spelled);
    known->apply(options, spelled, value);
    return word + 1;
}

void hf_options_parse(struct hf_options *options, int argc, char **argv)
{
    *options = (struct hf_options){.spec = HF__JOB_SPEC__INIT};
    options->spec.max_restarts = DEFAULT_MAX_RESTARTS;
    char **word = argv + (argc > 0);
    do {
        *HF_APPEND(options->spec.apps, options->spec.n_apps) = hf_duplicate(HF_MESSAGE(App, app, ), sizeof(Hf__App));
        while (*word && **word == '-' && strcmp(*word, "--"))
            word = parse_option(options, word);
        word += *word && !strcmp(*word, "--");
        Hf__App *app = current_app(options);
        for (app->argv = word; *word && strcmp(*word, ":"); word++)
            app->n_argv++;
        if (!app->n_argv)
            hf_usage_error("no program to run");
    } while (*word++);
    if (options->virtual_nodes && options->spec.n_hosts)
        hf_usage_error("--virtual-nodes and --host cannot be used together");
}
