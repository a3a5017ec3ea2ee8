/* mpiexec's command line. */
#pragma once

#include "control.pb-c.h"
#include "launcher/mpiexec/host_list.h"
#include "proto/cli/usage.h"

struct hf_environment {
    char **settings; /* NAME=VALUE; a later one wins */
    size_t count;
    char *inherited;   /* the only variables to inherit, as ",A,B,"; NULL to inherit all */
    bool inherits_all; /* set by -envall: inherit every variable, despite -genvlist or -genvnone */
};

/* One of the command line's colon-separated programs, with its options. */
struct hf_program {
    Hf__App *app;
    struct hf_host_list hosts;    /* if empty, the program uses the first program's hosts */
    struct hf_host_list hostfile; /* merged into `hosts` once the command line is read */
    struct hf_environment environment;
    const char *directory, *search_path, *soft_counts;
};

struct hf_output_options {
    Hf__Labels labels;
    bool merged, only_files;
    char *directory;
};

struct hf_options {
    Hf__JobSpec spec; /* the job to submit; it has no hosts until hf_hosts_plan has run */
    Hf__Affinity affinity;
    struct hf_program *programs; /* one for each of spec.apps */
    char **configuration;        /* the command line that was read from the --configfile file */
    struct hf_environment common_environment;
    uint32_t ranks_per_node, ranks_per_part;
    const char *rank_by;
    bool by_node, no_oversubscribe, threads_are_cores, no_input, pmix;
    struct hf_output_options output;
    const char *abi; /* NULL unless given */
    const char *resume_directory, *profile_file, *rank_file;
    int suspend_signal;
    bool has_policy, has_max_restarts, has_snapshot_interval;

    const char *agent;
    uint32_t virtual_nodes;
    const char *initial_errhandler;
    uint64_t node_timeout_ms, pause_limit_ms;
    uint64_t recall_pause_ms;
    bool no_recall;
    uint64_t start_limit_ms;
    uint32_t fan_out, first_port, last_port;
    char **interfaces;
    size_t interface_count;
};

/* Initializes `options` from the defaults and the environment variables, without a command line. */
void hf_options_set_defaults(struct hf_options *options);

/* Parses the command line into `options`. Exits if it is wrong, and after --help or --version. */
void hf_options_parse(struct hf_options *options, int argc, char **argv);

/* The Setup message that passes these options to a private daemon. */
Hf__Setup hf_options_setup(const struct hf_options *options);
