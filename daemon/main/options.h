/* A standing daemon's settings, from its command line and its config file. */
#pragma once

#include "daemon/admission/queue.h"
#include "daemon/base/log.h"
#include "daemon/cluster/calls.h"
#include "proto/wire/socket.h"

struct hf_daemon_options {
    char *name, *key_path, *socket_path, *state_directory;
    const char *config_path;       /* or NULL */
    char *rack, *checkpoint_cache; /* NULL unless they are given */
    struct hf_endpoint listen, *seeds;
    size_t seed_count;
    uint32_t slots;
    struct hf_ports ports;
    struct hf_cluster_settings cluster;
    enum hf_log_level log_level;
    struct hf_queue_rules queue_rules;
    char *health_check; /* or NULL */
    uint32_t quarantine_losses;
    uint64_t health_interval_ms, quarantine_ms;
    bool force, node_timeout_given;
};

/* Fills in `options`. Exits after --help and the like. On a bad setting, prints the error and exits with status 2. */
void hf_daemon_options_read(struct hf_daemon_options *options, char **argv);
