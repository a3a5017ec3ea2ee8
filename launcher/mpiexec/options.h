/* mpiexec's command line. */
#pragma once

#include "proto/util.h"
#include "types.pb-c.h"

enum { HF_STATUS_USAGE = 2 };

struct hf_options {
    Hf__JobSpec spec; /* a host's slots are 0 until hf_hosts_plan has run, unless they were given */
    const char *agent;
    uint32_t virtual_nodes;
    const char *initial_errhandler;
    uint64_t node_timeout_ms, pause_limit_ms;
};

/* Exits on a wrong command line, and for --help and --version. */
void hf_options_parse(struct hf_options *options, int argc, char **argv);

_Noreturn void hf_usage_error(const char *format, ...) HF_PRINTF(1, 2);

/* A whole number from `least` to `most`, or a usage error that names `what`. */
uint32_t hf_parse_count(const char *what, const char *text, uint32_t least, uint32_t most);
