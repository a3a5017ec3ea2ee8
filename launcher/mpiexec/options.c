#include "launcher/mpiexec/options.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "launcher/mpiexec/abi.h"
#include "launcher/mpiexec/command_file.h"
#include "launcher/mpiexec/host_list.h"
#include "launcher/mpiexec/mapping.h"
#include "launcher/mpiexec/programs.h"
#include "launcher/mpiexec/rank_file.h"
#include "launcher/mpiexec/snapshots.h"
#include "proto/base/procs.h"
#include "proto/cli/option_table.h"
#include "proto/cli/ranges.h"
#include "proto/layout/checkpoint.h"
#include "proto/layout/control_block.h"
#include "proto/wire/bootstrap.h"
#include "proto/wire/message.h"
#include "proto/wire/socket.h"
#include "proto/wire/version.h"

enum {
    DEFAULT_MAX_RESTARTS = 10,
    DEFAULT_START_LIMIT_MS = 20 * 1000,
    VIRTUAL_NODE_LIMIT = 1024,
    PRIORITY_LIMIT = 1000 * 1000,
    HELP_COLUMN = 32,
};

static char *ignored; /* the other launchers' options that were given but ignored, to list in one warning */
static const char *configuration_file, *default_host_file;

static void set_ranks(struct hf_options *options, const char *option, const char *value)
{
    hf_current_program(options)->app->ranks = hf_parse_count(option, value, 1, HF_PROC_LIMIT);
}

static void add_hosts(struct hf_options *options, HF_UNUSED const char *option, const char *value)
{
    hf_host_list_add(&hf_current_program(options)->hosts, value);
}

static void add_host_file(struct hf_options *options, HF_UNUSED const char *option, const char *value)
{
    hf_host_list_read(&hf_current_program(options)->hostfile, value);
}

static void set_default_host_file(HF_UNUSED struct hf_options *options, HF_UNUSED const char *option, const char *value)
{
    default_host_file = value;
}

static void set_rank_file(struct hf_options *options, HF_UNUSED const char *option, const char *value)
{
    options->rank_file = value;
}

static void set_per_node(struct hf_options *options, const char *option, const char *value)
{
    options->ranks_per_node = hf_parse_count(option, value, 1, HF_MAILBOX_LIMIT);
}

static void set_configuration_file(HF_UNUSED struct hf_options *options, const char *option, const char *value)
{
    if (configuration_file)
        hf_usage_error("%s can be given only once", option);
    configuration_file = value;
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

static void set_fan_out(struct hf_options *options, const char *option, const char *value)
{
    options->fan_out = hf_parse_count(option, value, 1, HF_HOST_LIMIT);
}

static void set_start_limit(struct hf_options *options, const char *option, const char *value)
{
    options->start_limit_ms = hf_parse_time_ms(option, value, 1);
}

static void set_time_limit(struct hf_options *options, const char *option, const char *value)
{
    /* -1 means no limit, as in MPICH. */
    options->spec.time_limit_ms = strcmp(value, "-1") ? hf_parse_time_ms(option, value, 0) : 0;
}

static void set_interfaces(struct hf_options *options, const char *option, const char *value)
{
    char *copy = hf_format("%s", value), *rest = copy;
    options->interface_count = 0;
    for (char *entry; (entry = strsep(&rest, ","));) {
        char *bits = *HF_APPEND(options->interfaces, options->interface_count) = hf_format("%s", hf_trim(entry));
        char *base = hf_trim(strtok(entry, "/") ? entry : bits);
        union hf_address address;
        if (!*bits || ((bits = strchr(bits, '/')) && !hf_address_parse(&address, base, 0)))
            hf_usage_error("%s takes names such as ib0 or subnets such as 10.1.0.0/16, not '%s'", option, value);
        if (bits)
            hf_parse_count("a subnet's prefix length", bits + 1, 0, address.any.sa_family == AF_INET ? 32 : 128);
    }
    free(copy);
}

static void set_ports(struct hf_options *options, const char *option, const char *value)
{
    char first[8], last[8];
    int length = 0;
    if (sscanf(value, " %7[0-9] %*1[-:] %7[0-9] %n", first, last, &length) != 2 || value[length])
        hf_usage_error("%s takes a range such as 50000-50099, not '%s'", option, value);
    options->first_port = hf_parse_count("the first port", first, 1, UINT16_MAX);
    options->last_port = hf_parse_count("the last port", last, options->first_port, UINT16_MAX);
}

static void set_input(struct hf_options *options, const char *option, const char *value)
{
    options->no_input = !strcasecmp(value, "none");
    if (!options->no_input && !isdigit((unsigned char)*value))
        hf_usage_error("%s takes one rank or none, not '%s'", option, value);
    options->spec.input_rank = options->no_input ? 0 : hf_parse_count(option, value, 0, HF_PROC_LIMIT);
}

static void set_tags(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->output.labels.rank = HF__LABELS__RANK__TAG;
}

static void set_labels(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->output.labels.rank = HF__LABELS__RANK__PLAIN;
}

static void set_timestamps(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->output.labels.time = true;
}

static void set_merging(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->output.merged = true;
}

static void set_output_directory(struct hf_options *options, const char *option, const char *value)
{
    const char *colon = strrchr(value, ':');
    options->output.only_files = colon && !strcasecmp(colon, ":nocopy");
    options->output.directory = hf_format("%.*s", options->output.only_files ? (int)(colon - value) : -1, value);
    if (!*options->output.directory)
        hf_usage_error("%s needs a directory", option);
}

static void set_pmix(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->pmix = true;
}

static void accept_quietly(HF_UNUSED struct hf_options *options, HF_UNUSED const char *option,
                           HF_UNUSED const char *value)
{
}

static void ignore(HF_UNUSED struct hf_options *options, const char *option, HF_UNUSED const char *value)
{
    char *before = ignored;
    if (before && strstr(before, option))
        return;
    ignored = hf_format("%s%s%s", before ? before : "", before ? ", " : "", option);
    free(before);
}

static void set_detach(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->spec.detach = true;
}

static void set_output_file(struct hf_options *options, const char *option, const char *value)
{
    if (!*value)
        hf_usage_error("%s needs a file", option);
    for (const char *at = value; (at = strchr(at, '%')); at += 2)
        if (at[1] != 'j' && at[1] != '%')
            hf_usage_error("%s takes %%j for the job's id and %%%% for a percent sign, not '%.2s'", option, at);
    options->spec.output_file = (char *)value;
}

static void set_job_name(struct hf_options *options, HF_UNUSED const char *option, const char *value)
{
    options->spec.name = (char *)value;
}

static void set_oversubscribe(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->spec.oversubscribe = true;
}

static void set_encryption(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->spec.encrypt = true;
}

static void set_profile(struct hf_options *options, HF_UNUSED const char *option, const char *file)
{
    options->spec.profile = true;
    options->profile_file = file ? file : options->profile_file;
}

static void set_queue(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->spec.queue = true;
}

static void set_priority(struct hf_options *options, const char *option, const char *value)
{
    char *end;
    long priority = strtol(value, &end, 10);
    if (end == value || *end || priority < -PRIORITY_LIMIT || priority > PRIORITY_LIMIT)
        hf_usage_error("%s must be a whole number from -%d to %d, not '%s'", option, PRIORITY_LIMIT, PRIORITY_LIMIT,
                       value);
    options->spec.priority = (int32_t)priority;
}

static void set_memory(struct hf_options *options, const char *option, const char *value)
{
    options->spec.memory_per_rank = hf_parse_size(option, value);
}

static void add_excluded(struct hf_options *options, HF_UNUSED const char *option, const char *value)
{
    hf_unfold_names(value, &options->spec.excluded, &options->spec.n_excluded);
}

static void set_policy(struct hf_options *options, const char *option, const char *value)
{
    options->spec.policy = (Hf__Policy)hf_parse_choice(option, value, "abort|continue|restart|rollback");
    options->has_policy = true;
}

static void set_max_restarts(struct hf_options *options, const char *option, const char *value)
{
    options->spec.max_restarts = hf_parse_count(option, value, 0, UINT32_MAX);
    options->has_max_restarts = true;
}

static void set_checkpoint_copies(struct hf_options *options, const char *option, const char *value)
{
    options->spec.checkpoint_copies = hf_parse_count(option, value, 1, HF_COPY_LIMIT);
    options->spec.checkpoint_data_shards = options->spec.checkpoint_parity_shards = 0;
}

static void set_checkpoint_parity(struct hf_options *options, const char *option, const char *value)
{
    unsigned data, parity;
    int end = 0;
    if (value[strspn(value, "0123456789+ ")] || sscanf(value, " %2u + %2u %n", &data, &parity, &end) != 2 ||
        value[end] || !data || !parity || data + parity > HF_HOLDER_LIMIT)
        hf_usage_error("%s must be K+M, such as 4+2, with both above 0 and at most %d together, not '%s'", option,
                       HF_HOLDER_LIMIT, value);
    options->spec.checkpoint_data_shards = data;
    options->spec.checkpoint_parity_shards = parity;
    options->spec.checkpoint_copies = 0;
}

static void set_checkpoint_cache(struct hf_options *options, const char *option, const char *value)
{
    if (!*value)
        hf_usage_error("%s needs a directory", option);
    char *here = *value == '/' ? NULL : get_current_dir_name();
    options->spec.checkpoint_cache = here ? hf_format("%s/%s", here, value) : (char *)value;
    free(here);
}

static void set_checkpoint_directory(struct hf_options *options, const char *option, const char *value)
{
    if (!*value)
        hf_usage_error("%s needs a directory", option);
    options->spec.checkpoint_directory = (char *)value;
}

static void set_checkpoint_adopt(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->spec.checkpoint_adopt = true;
}

static void set_grace(struct hf_options *options, const char *option, const char *value)
{
    /* At least 1 ms, since the daemon takes 0 to mean the default. */
    options->spec.grace_ms = HF_MAX(hf_parse_time_ms(option, value, 0), 1);
}

static void set_hang_timeout(struct hf_options *options, const char *option, const char *value)
{
    options->spec.hang_timeout_ms = hf_parse_time_ms(option, value, 0);
}

static void raise_verbosity(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    options->spec.verbosity++;
}

static void set_fault_tolerance(struct hf_options *options, const char *option, const char *value)
{
    options->spec.policy =
        hf_parse_choice(option, value, "no|ulfm|mpi") ? HF__POLICY__POLICY_CONTINUE : HF__POLICY__POLICY_ABORT;
}

static void set_errhandler(struct hf_options *options, const char *option, const char *value)
{
    hf_parse_choice(option, value, "mpi_errors_are_fatal|mpi_errors_abort|mpi_errors_return");
    options->initial_errhandler = value;
}

static void set_node_timeout(struct hf_options *options, const char *option, const char *value)
{
    options->node_timeout_ms = hf_parse_time_ms(option, value, HF_SHORTEST_NODE_TIMEOUT_MS);
}

static void set_pause_limit(struct hf_options *options, const char *option, const char *value)
{
    /* At least 1 ms, since the daemon takes 0 to mean the default. */
    options->pause_limit_ms = HF_MAX(hf_parse_time_ms(option, value, 0), 1);
}

static void set_recall_pause(struct hf_options *options, const char *option, const char *value)
{
    options->no_recall = !strcasecmp(value, "never");
    options->recall_pause_ms = options->no_recall ? 0 : hf_parse_time_ms(option, value, HF_SHORTEST_NODE_TIMEOUT_MS);
}

static void add_injection(struct hf_options *options, const char *option, const char *value)
{
    char what[8], index[16];
    int time_at = 0;
    if (sscanf(value, "%7[A-Za-z]=%15[0-9]@%n", what, index, &time_at) != 2 || !time_at)
        hf_usage_error("%s takes rank=N@TIME or node=N@TIME, not '%s'", option, value);
    Hf__Injection *injection = HF_MESSAGE(Injection, injection, .node = hf_parse_choice(option, what, "rank|node"),
                                          .index = hf_parse_count(option, index, 0, HF_PROC_LIMIT),
                                          .after_ms = hf_parse_time_ms(option, value + time_at, 0));
    *HF_APPEND(options->spec.injections, options->spec.n_injections) = hf_duplicate(injection, sizeof *injection);
}

static void print_help(struct hf_options *options, const char *option, const char *value);

static void print_version(HF_UNUSED struct hf_options *options, HF_UNUSED const char *option,
                          HF_UNUSED const char *value)
{
    printf("mpiexec (Holdfast) %s\n", HF_VERSION);
    _Exit(fflush(stdout) != 0);
}

/* The options that have no help text are accepted for compatibility with other launchers. */
static const struct option {
    struct hf_option_spec spec;
    void (*apply)(struct hf_options *options, const char *option, const char *value);
} known_options[] = {
    {{"n np c", "N", "Start N ranks of the program that follows"}, set_ranks},
    {{"host H hosts", "A:2,B:2", "Hosts and their slots, filled in order"}, add_hosts},
    {{"hostfile f machinefile machine", "F", "The same from a file: a line is A, A:2 or A slots=2"}, add_host_file},
    {{"ppn N npernode perhost", "N", "Put N ranks on each host"}, set_per_node},
    {{"map-by", "HOW", "slot (default), node, package, numa or ppr:N:node; :PE=N widens each rank"}, hf_set_mapping},
    {{"rankfile rf", "F", "A host and cores for each rank: a line is rank 0=A slot=0-3"}, set_rank_file},
    {{"soft", "A:B:STEP,...", "Start as many of these counts as there are slots for"}, hf_set_soft_counts},
    {{"wdir wd", "D", "Run the program in this directory"}, hf_set_directory},
    {{"path", "D:D", "Look for the program here first"}, hf_set_search_path},
    {{"x", "NAME[=VALUE]", "Set a variable; before the first program, for all of them"}, hf_export_variable},
    {{"env", "NAME VALUE", "Set a variable for the program that follows"}, hf_set_variable},
    {{"genv", "NAME VALUE", "Set a variable for all programs"}, hf_set_common_variable},
    {{"configfile app", "F", "Read the programs from a file, one to a line"}, set_configuration_file},
    {{"agent launcher-exec bootstrap-exec", "CMD",
      "Start a remote daemon as CMD HOST COMMAND (default: ssh; srun in Slurm)"},
     set_agent},
    {{"start-timeout", "S", "How long a host may take to answer (default: 20)"}, set_start_limit},
    {{"fan-out", "N", "Agents that one host runs; further hosts start in a tree (default: 32)"}, set_fan_out},
    {{"interface iface", "NAME|SUBNET,...", "Talk between nodes only over these"}, set_interfaces},
    {{"port-range ports", "A-B", "Listen only on these ports"}, set_ports},
    {{"encrypt", NULL, "Encrypt and authenticate the data between nodes"}, set_encryption},
    {{"virtual-nodes", "K", "Run K daemons on this machine, as if on K nodes"}, set_virtual_nodes},
    {{"bind-to", "core|none", "Or hwthread, l3cache, numa, package. Default: a core for each thread, if free"},
     hf_set_binding},
    {{"report-bindings", NULL, "Say where each rank is bound"}, hf_set_binding_report},
    {{"timeout", "S", "End the job after this long, and say what its ranks were waiting for"}, set_time_limit},
    {{"hang-timeout", "S", "Fail a rank that others have waited for this long, and end a deadlock"}, set_hang_timeout},
    {{"grace", "S", "From a signal that ends the job until SIGKILL (default: 30)"}, set_grace},
    {{"stdin", "R|none", "The rank that gets the standard input (default: 0)"}, set_input},
    {{"l prepend-rank", NULL, "Start each line of output with [RANK]"}, set_labels},
    {{"tag-output", NULL, "Start each line of output with [1,RANK]<stdout>:"}, set_tags},
    {{"timestamp-output", NULL, "Start each line of output with the time"}, set_timestamps},
    {{"merge-stderr-to-stdout", NULL, "Send the ranks' standard error to standard output"}, set_merging},
    {{"output-filename", "D[:nocopy]", "Also write each rank's output to D/1/rank.N/stdout and stderr"},
     set_output_directory},
    {{"detach", NULL, "Print the job's id and return; see holdfast logs, wait and kill"}, set_detach},
    {{"output", "FILE", "For a detached job's output; %j is its id (default: holdfast-%j.log)"}, set_output_file},
    {{"job-name", "NAME", "For holdfast jobs (default: the program's name)"}, set_job_name},
    {{"oversubscribe", NULL, "On a standing cluster, allow more ranks than free slots"}, set_oversubscribe},
    {{"queue", NULL, "On a standing cluster, wait for slots instead of being refused"}, set_queue},
    {{"priority", "N", "Higher goes first in the queue; above 0 is root's, and preempts"}, set_priority},
    {{"mem-per-rank", "SIZE", "Limit the job's memory on each node to this times its ranks there"}, set_memory},
    {{"exclude", "NODE,...", "Keep the job off these nodes"}, add_excluded},
    {{"on-failure", "POLICY", "For a lost rank: abort (default), continue, restart or rollback"}, set_policy},
    {{"max-restarts", "N", "Restarts and repairs without progress between (default: 10)"}, set_max_restarts},
    {{"snapshot-every", "T|auto|never", "How often the job is saved (default: auto under rollback, else never)"},
     hf_set_snapshot_interval},
    {{"suspend-after", "T", "Save the job to --checkpoint-dir after this long, and exit with 75"}, hf_set_suspend_time},
    {{"suspend-on", "SIGNAL", "The same, when mpiexec gets this signal"}, hf_set_suspend_signal},
    {{"resume", "D", "In place of a program: go on from the newest snapshot in D"}, hf_set_resume},
    {{"with-ft", "no|ulfm|mpi", "Other names for abort and continue"}, set_fault_tolerance},
    {{"initial-errhandler mpi_initial_errhandler", "NAME",
      "mpi_errors_are_fatal (default), mpi_errors_abort or mpi_errors_return"},
     set_errhandler},
    {{"node-timeout", "S", "Silence after which a node is failed (default: 3)"}, set_node_timeout},
    {{"pause-limit", "S", "How long a cut-off side waits (default: 600)"}, set_pause_limit},
    {{"retry-hosts", "S|never", "Pause before a lost host is tried again (default: the node timeout)"},
     set_recall_pause},
    {{"checkpoint-copies", "N", "Nodes that hold each checkpoint in memory (default: 2)"}, set_checkpoint_copies},
    {{"checkpoint-parity", "K+M", "In place of copies: any M of each K+M nodes may be lost"}, set_checkpoint_parity},
    {{"checkpoint-cache", "D", "A folder on each node's own disk, for what does not fit in memory"},
     set_checkpoint_cache},
    {{"checkpoint-dir", "D", "Also keep checkpoints and snapshots on shared storage"}, set_checkpoint_directory},
    {{"checkpoint-adopt", NULL, "Accept what another command left in --checkpoint-dir"}, set_checkpoint_adopt},
    {{"inject", "rank=R@T|node=N@T", "Kill on cue, such as node=1@2s; repeatable"}, add_injection},
    {{"abi", "mpich|openmpi|standard|none", "Run a program built for another MPI on ours (default: if it loads one)"},
     hf_set_abi},
    {{"pmix", NULL, "Serve PMIx, for a program that keeps its own MPI library"}, set_pmix},
    {{"profile", NULL, "At the end, say where the time went"}, set_profile},
    {{"profile-file", "F.html", "Also write that as a page, with a timeline and who talks to whom"}, set_profile},
    {{"v verbose", NULL, "Say what the daemons do; twice for more"}, raise_verbosity},
    {{"help h", NULL, "Show this text"}, print_help},
    {{"version V", NULL, "Show the version"}, print_version},
    {{"nooversubscribe", NULL, NULL}, hf_forbid_oversubscription},
    {{"rank-by", "HOW", NULL}, hf_set_ranking},
    {{"default-hostfile", "F", NULL}, set_default_host_file},
    {{"pernode", NULL, NULL}, hf_map_one_per_node},
    {{"npersocket", "N", NULL}, hf_map_per_package},
    {{"bynode rr", NULL, NULL}, hf_map_by_node},
    {{"cpus-per-proc cpus-per-rank", "N", NULL}, hf_set_width},
    {{"use-hwthread-cpus", NULL, NULL}, hf_use_threads},
    {{"envlist", "NAME,...", NULL}, hf_inherit_only},
    {{"genvlist", "NAME,...", NULL}, hf_inherit_only_in_common},
    {{"envnone", NULL, NULL}, hf_inherit_only},
    {{"envall", NULL, NULL}, hf_inherit_all},
    {{"genvnone", NULL, NULL}, hf_inherit_only_in_common},
    {{"allow-run-as-root genvall byslot bycore noprefix enable-orterun-prefix-by-default q quiet", NULL, NULL},
     accept_quietly},
    {{"mca gmca omca prtemca pmixmca", "NAME VALUE", NULL}, ignore},
    {{"arch file prefix launcher bootstrap rmk tune am memory-alloc-kinds", "VALUE", NULL}, ignore},
    {{"display-map display-allocation disable-auto-cleanup enable-recovery print-all-exitcodes "
      "get-stack-traces report-state-on-timeout",
      NULL, NULL},
     ignore},
    {.spec.names = NULL},
};

static const struct hf_option_table table = {known_options, sizeof *known_options, .any_dashes = true};

/* Environment variables that give the options' defaults. For a job that another launcher starts, they are the only way
 * to set options. If two variables set the same option, the later row wins. */
static const struct {
    const char *name;
    void (*apply)(struct hf_options *options, const char *option, const char *value);
} known_variables[] = {
    {"MPIEXEC_TIMEOUT", set_time_limit},
    {"MPIEXEC_PORT_RANGE", set_ports},
    {"HOLDFAST_PORT_RANGE", set_ports},
    {"HOLDFAST_INTERFACE", set_interfaces},
    {"HOLDFAST_START_TIMEOUT", set_start_limit},
    {HF_POLICY_VARIABLE, set_policy},
    {"HOLDFAST_MAX_RESTARTS", set_max_restarts},
    {"HOLDFAST_NODE_TIMEOUT", set_node_timeout},
    {"HOLDFAST_PAUSE_LIMIT", set_pause_limit},
    {"HOLDFAST_GRACE", set_grace},
    {"HOLDFAST_HANG_TIMEOUT", set_hang_timeout},
    {"HOLDFAST_CHECKPOINT_COPIES", set_checkpoint_copies},
    {"HOLDFAST_CHECKPOINT_PARITY", set_checkpoint_parity},
    {"HOLDFAST_CHECKPOINT_CACHE", set_checkpoint_cache},
    {"HOLDFAST_CHECKPOINT_DIR", set_checkpoint_directory},
};

static void print_help(HF_UNUSED struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    printf("Usage: mpiexec [OPTION]... PROGRAM [ARGUMENT]... [: [-n N] PROGRAM [ARGUMENT]...]...\n\n");
    for (const struct option *known = known_options; known->spec.names; known++)
        hf_option_print_help(&table, &known->spec, HELP_COLUMN);
    printf("\nExample: mpiexec -n 8 --virtual-nodes 4 --on-failure continue --inject node=2@1s ./solver\n");
    _Exit(fflush(stdout) != 0);
}

/* Handles an option that is not in `known_options`. Accepts forms such as -n4 and -vv, and exits for anything else. */
static void take_unlisted(struct hf_options *options, const char *word, const char *spelled)
{
    const char *name = word + 1 + (word[1] == '-');
    if (*name == 'n' && isdigit((unsigned char)name[1])) {
        set_ranks(options, "-n", name + 1);
    } else if (*name == 'v' && !name[strspn(name, "v")]) {
        options->spec.verbosity += (uint32_t)strlen(name);
    } else {
        char *meant = hf_option_suggest(&table, word, strcspn(name, "=") / 3);
        if (meant)
            hf_usage_error("there is no option %s; did you mean %s?", spelled, meant);
        hf_usage_error("there is no option %s", spelled);
    }
}

/* Parses and applies the option at `word`. Returns the position after the option and its values. */
static char **parse_option(struct hf_options *options, char **word)
{
    struct hf_parsed_option given;
    char **next = hf_option_parse(&table, word, &given);
    const struct option *known = given.row;
    if (!known) {
        take_unlisted(options, *word, given.name);
        return next;
    }
    struct hf_layout before = hf_mapping_layout(options);
    known->apply(options, given.name, given.value);
    if (options->spec.n_apps > 1)
        hf_mapping_check_late_option(options, given.name, before);
    free(given.allocated);
    return next;
}

void hf_options_set_defaults(struct hf_options *options)
{
    *options = (struct hf_options){
        .spec = HF__JOB_SPEC__INIT, .affinity = HF__AFFINITY__INIT, .start_limit_ms = DEFAULT_START_LIMIT_MS};
    options->spec.max_restarts = DEFAULT_MAX_RESTARTS;
    options->spec.affinity = &options->affinity;
    hf__labels__init(options->spec.labels = &options->output.labels);
    for (size_t i = 0; i < HF_COUNT_OF(known_variables); i++) {
        const char *value = getenv(known_variables[i].name);
        if (value && *value)
            known_variables[i].apply(options, known_variables[i].name, value);
    }
}

static char **parse_options(struct hf_options *options, char **word)
{
    while (*word && **word == '-' && strcmp(*word, "--"))
        word = parse_option(options, word);
    return word + (*word && !strcmp(*word, "--"));
}

void hf_options_parse(struct hf_options *options, int argc, char **argv)
{
    hf_options_set_defaults(options);
    char **word = argv + (argc > 0);
    do {
        Hf__App *app = hf_program_add(options)->app;
        word = parse_options(options, word);
        if (configuration_file && !options->configuration) {
            if (*word || options->spec.n_apps > 1)
                hf_usage_error("the programs come from the command line or from %s, not both", configuration_file);
            word = parse_options(options, options->configuration = hf_command_file_read(configuration_file));
        }
        for (app->argv = word; *word && strcmp(*word, ":"); word++)
            app->n_argv++;
        if (options->resume_directory && (app->n_argv || *word || options->spec.n_apps > 1))
            hf_usage_error("--resume takes the place of a program");
        if (!app->n_argv && !options->resume_directory)
            hf_usage_error("no program to run");
    } while (*word++);
    if (options->resume_directory)
        hf_resume_load(options);
    if (default_host_file && !options->programs[0].hostfile.count)
        hf_host_list_read(&options->programs[0].hostfile, default_host_file);
    for (size_t i = 0; i < options->spec.n_apps; i++) {
        hf_host_list_select(&options->programs[i].hosts, &options->programs[i].hostfile);
        hf_host_list_exclude(&options->programs[i].hosts, &options->spec);
        if (options->virtual_nodes && options->programs[i].hosts.count)
            hf_usage_error("--virtual-nodes and --host cannot be used together");
    }
    hf_mapping_complete(options);
    if (options->rank_file)
        hf_rank_file_apply(options);
    if (ignored)
        fprintf(stderr, "mpiexec: ignoring %s, which Holdfast has no use for\n", ignored);
}

Hf__Setup hf_options_setup(const struct hf_options *options)
{
    return *HF_MESSAGE(Setup, setup, .node_timeout_ms = options->node_timeout_ms,
                       .pause_limit_ms = options->pause_limit_ms, .n_interfaces = options->interface_count,
                       .interfaces = options->interfaces, .first_port = options->first_port,
                       .last_port = options->last_port, .recall_pause_ms = options->recall_pause_ms,
                       .no_recall = options->no_recall, .verbosity = options->spec.verbosity);
}
