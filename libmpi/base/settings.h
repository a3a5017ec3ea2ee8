/* The settings that a user can tune. One table, in settings.c, is used to read the environment, to serve MPI_T's
 * control variables and to make docs/settings.md. To add a setting, add a field here and a row to that table. */
#pragma once

#include "libmpi/base/error.h"

enum { HF_LARGEST_EAGER_LIMIT = HF_MIB };

enum hf_network { HF_NETWORK_AUTO, HF_NETWORK_TCP, HF_NETWORK_UCX, HF_NETWORK_OFI };
enum hf_rdma { HF_RDMA_AUTO, HF_RDMA_NO, HF_RDMA_YES };

extern const char *const hf_network_names[] __attribute__((visibility("hidden")));

enum hf_sync_on_close { HF_SYNC_IF_SHARED, HF_SYNC_ALWAYS };

/* The settings' current values. A tool may change a setting through MPI_T between two MPI calls, unless its scope is
 * MPI_T_SCOPE_READONLY. */
struct hf_settings {
    int eager_limit, network_eager_limit, eager_memory, ring_memory, single_copy, sends_before_gathering;
    int network, rdma, rdma_long, tcp_bbr, gpu, gpu_direct, gpu_ipc_cache;
    int yield_after_us, sleep_after_us, crowded_yields;
    int allreduce_long, reduce_long, bcast_long, tree_short, alltoall_short, scan_segment;
    int io_buffer, io_long_run, io_cheap_gap, io_sync_on_close;
    int connect_timeout_s, event_queue;
    unsigned changes; /* how many times a tool has changed a setting through MPI_T */
};

extern struct hf_settings hf_settings __attribute__((visibility("hidden")));

/* The MPI_T categories into which settings and performance variables are grouped. */
enum hf_topic {
    HF_TOPIC_MESSAGES,
    HF_TOPIC_WAITING,
    HF_TOPIC_COLLECTIVES,
    HF_TOPIC_FILES,
    HF_TOPIC_PROCESSES,
    HF_TOPIC_TOOLS,
    HF_TOPIC_COUNT
};

/* An MPI_T enumeration: `names[i]` is the name of the value i. */
struct hf_names {
    const char *title;
    int count;
    const char *const *names;
};

#define HF_NAMES(title, ...) \
    (&(const struct hf_names){title, HF_COUNT_OF(((const char *[]){__VA_ARGS__})), (const char *const[]){__VA_ARGS__}})

struct hf_setting {
    const char *name; /* the name of both the environment variable and the MPI_T control variable */
    int *value;
    enum hf_topic topic;
    int scope;
    struct hf_range {
        int initial, least, most;
        bool in_bytes;
        const struct hf_names *choices; /* the names of the valid values, or NULL if the setting is a number */
    } range;
    const char *description;
};

extern const struct hf_setting hf_setting_table[] __attribute__((visibility("hidden")));
extern const int hf_setting_count __attribute__((visibility("hidden")));

/* Reads the settings from the environment into hf_settings. After one call has succeeded, later calls do nothing. */
int hf_settings_load(void);

/* Warns on standard error of environment variables that look like misspelled settings. */
void hf_settings_warn_of_typos(void);

/* Returns a description of the setting's valid values, such as "a size from 0 to 1 MiB". The caller frees it. */
char *hf_setting_range_text(const struct hf_setting *setting);
