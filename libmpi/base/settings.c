#include "libmpi/base/settings.h"

#include <limits.h>

/* clang-format off */
#define BYTES(initial, least, most) {initial, least, most, true, NULL}
#define NUMBER(initial, least, most) {initial, least, most, false, NULL}
#define CHOICE(initial, title, ...) \
    {initial, 0, HF_COUNT_OF(((const char *[]){__VA_ARGS__})) - 1, false, HF_NAMES(title, __VA_ARGS__)}
/* clang-format on */

#define NETWORKS "auto", "tcp", "ucx", "ofi"

enum { GIB = 1024 * HF_MIB, MINUTE_US = 60 * 1000 * 1000 };

/* Short names for the MPI_T scopes. A LOCAL setting may differ between ranks, an EQUAL one must not, and a FIXED one
 * can be set only in the environment. */
enum { LOCAL = MPI_T_SCOPE_LOCAL, EQUAL = MPI_T_SCOPE_ALL_EQ, FIXED = MPI_T_SCOPE_READONLY };

struct hf_settings hf_settings;

const char *const hf_network_names[] = {NETWORKS};

const struct hf_setting hf_setting_table[] = {
    {"HOLDFAST_EAGER_LIMIT", &hf_settings.eager_limit, HF_TOPIC_MESSAGES, LOCAL,
     BYTES(64 * HF_KIB, 0, HF_LARGEST_EAGER_LIMIT),
     "The longest message that is sent within a node before its receive is posted"},
    {"HOLDFAST_NETWORK_EAGER_LIMIT", &hf_settings.network_eager_limit, HF_TOPIC_MESSAGES, LOCAL,
     BYTES(192 * HF_KIB, 0, HF_LARGEST_EAGER_LIMIT), "The same between nodes, where asking first costs more"},
    {"HOLDFAST_EAGER_MEMORY", &hf_settings.eager_memory, HF_TOPIC_MESSAGES, FIXED, BYTES(256 * HF_MIB, 0, GIB),
     "How much unreceived data a rank holds. Each sender has an equal share, kept between 1 and 16 MiB"},
    {"HOLDFAST_RING_MEMORY", &hf_settings.ring_memory, HF_TOPIC_MESSAGES, LOCAL, BYTES(4 * HF_MIB, 0, GIB),
     "Shared memory for a rank's rings on its node, of 16 to 256 KiB each. Below 64 KiB, only busy peers get one"},
    {"HOLDFAST_SINGLE_COPY", &hf_settings.single_copy, HF_TOPIC_MESSAGES, FIXED, CHOICE(1, "single_copy", "no", "yes"),
     "Whether others on the node may read a long message, or a long get, out of this rank's memory"},
    {"HOLDFAST_SENDS_BEFORE_GATHERING", &hf_settings.sends_before_gathering, HF_TOPIC_MESSAGES, LOCAL,
     NUMBER(3, 0, INT_MAX), "Short nonblocking sends in a row to a TCP peer before further ones share a system call"},
    {"HOLDFAST_NETWORK", &hf_settings.network, HF_TOPIC_MESSAGES, FIXED, CHOICE(HF_NETWORK_AUTO, "network", NETWORKS),
     "What carries data between nodes. The default is UCX or libfabric on a node with an RDMA device, and otherwise "
     "TCP"},
    {"HOLDFAST_RDMA", &hf_settings.rdma, HF_TOPIC_MESSAGES, FIXED, CHOICE(HF_RDMA_AUTO, "rdma", "auto", "no", "yes"),
     "Whether a fabric does puts and gets. With yes, the node counts as having an RDMA device, and software will do"},
    {"HOLDFAST_RDMA_LONG", &hf_settings.rdma_long, HF_TOPIC_MESSAGES, LOCAL, BYTES(192 * HF_KIB, 1, GIB),
     "The size from which a message that waits for its receive is put into the receive buffer, without a copy"},
    {"HOLDFAST_TCP_BBR", &hf_settings.tcp_bbr, HF_TOPIC_MESSAGES, FIXED, CHOICE(0, "tcp_bbr", "no", "yes"),
     "Whether ranks keep BBR where it is the system's congestion control. Otherwise they take CUBIC or Reno"},
    {"HOLDFAST_GPU", &hf_settings.gpu, HF_TOPIC_MESSAGES, FIXED, CHOICE(1, "gpu", "no", "yes"),
     "Whether buffers may be in a GPU's memory, on a node that has CUDA's driver"},
    {"HOLDFAST_GPU_DIRECT", &hf_settings.gpu_direct, HF_TOPIC_MESSAGES, FIXED, CHOICE(0, "gpu_direct", "no", "yes"),
     "Whether UCX is given long messages in a GPU's memory, if it was built for CUDA. That needs GPUDirect RDMA"},
    {"HOLDFAST_GPU_IPC_CACHE", &hf_settings.gpu_ipc_cache, HF_TOPIC_MESSAGES, FIXED, BYTES(256 * HF_MIB, 0, GIB),
     "How much of other ranks' GPU memory a rank keeps mapped for their next messages"},

    {"HOLDFAST_YIELD_AFTER_US", &hf_settings.yield_after_us, HF_TOPIC_WAITING, LOCAL, NUMBER(30, 0, MINUTE_US),
     "Microseconds that a wait spins before it starts to offer its core to others"},
    {"HOLDFAST_SLEEP_AFTER_US", &hf_settings.sleep_after_us, HF_TOPIC_WAITING, LOCAL, NUMBER(10000, 0, MINUTE_US),
     "Microseconds that a wait spins before it sleeps. It stops at 400 if its core is wanted, or the last wait took "
     "longer"},
    {"HOLDFAST_CROWDED_YIELDS", &hf_settings.crowded_yields, HF_TOPIC_WAITING, LOCAL, NUMBER(24, 0, INT_MAX),
     "When ranks outnumber cores, how often a wait offers its core to others before it sleeps"},

    {"HOLDFAST_ALLREDUCE_LONG", &hf_settings.allreduce_long, HF_TOPIC_COLLECTIVES, EQUAL, BYTES(16 * HF_KIB, 1, GIB),
     "The size from which an allreduce gives each rank a slice to reduce"},
    {"HOLDFAST_REDUCE_LONG", &hf_settings.reduce_long, HF_TOPIC_COLLECTIVES, EQUAL, BYTES(64 * HF_KIB, 1, GIB),
     "The size from which a reduce gives each rank a slice to reduce"},
    {"HOLDFAST_BCAST_LONG", &hf_settings.bcast_long, HF_TOPIC_COLLECTIVES, EQUAL, BYTES(128 * HF_KIB, 1, GIB),
     "The size from which a broadcast is scattered, and then gathered at every rank"},
    {"HOLDFAST_TREE_SHORT", &hf_settings.tree_short, HF_TOPIC_COLLECTIVES, EQUAL, BYTES(4 * HF_KIB, 0, GIB),
     "The size up to which broadcast and reduce use a wide tree instead of a binomial one"},
    {"HOLDFAST_ALLTOALL_SHORT", &hf_settings.alltoall_short, HF_TOPIC_COLLECTIVES, EQUAL, BYTES(256, 0, HF_MIB),
     "The block size up to which an all-to-all of more than 16 ranks forwards blocks, in log p rounds"},
    {"HOLDFAST_SCAN_SEGMENT", &hf_settings.scan_segment, HF_TOPIC_COLLECTIVES, EQUAL, BYTES(32 * HF_KIB, 64, GIB),
     "The size of the pieces in which a long scan passes along the ranks"},

    {"HOLDFAST_IO_BUFFER", &hf_settings.io_buffer, HF_TOPIC_FILES, LOCAL, BYTES(4 * HF_MIB, 64, GIB),
     "The default of the hint cb_buffer_size: how much an aggregator reads or writes at a time"},
    {"HOLDFAST_IO_LONG_RUN", &hf_settings.io_long_run, HF_TOPIC_FILES, LOCAL, BYTES(64 * HF_KIB, 0, GIB),
     "The average size of piece from which collective calls do not aggregate. Rank 0's applies"},
    {"HOLDFAST_IO_CHEAP_GAP", &hf_settings.io_cheap_gap, HF_TOPIC_FILES, LOCAL, BYTES(16 * HF_KIB, 0, GIB),
     "The average gap between pieces up to which an independent read takes in the gaps too"},
    {"HOLDFAST_IO_SYNC_ON_CLOSE", &hf_settings.io_sync_on_close, HF_TOPIC_FILES, FIXED,
     CHOICE(HF_SYNC_ALWAYS, "sync_on_close", "shared", "always"),
     "Whether MPI_File_close waits for the disk only on file systems that nodes may share, or on all"},

    {"HOLDFAST_CONNECT_TIMEOUT_S", &hf_settings.connect_timeout_s, HF_TOPIC_PROCESSES, LOCAL, NUMBER(60, 0, INT_MAX),
     "The default of the hint timeout: the seconds that MPI_Comm_connect waits for an accept"},

    {"HOLDFAST_EVENT_QUEUE", &hf_settings.event_queue, HF_TOPIC_TOOLS, LOCAL, NUMBER(65536, 1, INT_MAX),
     "How many events may wait for their callbacks before further ones are dropped"},
};

const int hf_setting_count = HF_COUNT_OF(hf_setting_table);

HF_AT_LOAD static void take_defaults(void)
{
    for (int i = 0; i < hf_setting_count; i++)
        *hf_setting_table[i].value = hf_setting_table[i].range.initial;
}
