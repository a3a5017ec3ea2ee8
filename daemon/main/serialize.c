#include "daemon/main/serialize.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/admin/sick_nodes.h"
#include "daemon/admission/queue.h"
#include "daemon/admission/scheduler.h"
#include "daemon/admission/starting.h"
#include "daemon/checkpoint/checkpoint.h"
#include "daemon/cluster/forming.h"
#include "daemon/cluster/keys.h"
#include "daemon/cluster/nodes.h"
#include "daemon/cluster/state.h"
#include "daemon/control/control.h"
#include "daemon/database/sync.h"
#include "daemon/job/events.h"
#include "daemon/job/outage.h"
#include "daemon/main/jobs.h"
#include "daemon/net/link.h"
#include "daemon/net/network.h"
#include "daemon/ranks/reaper.h"
#include "daemon/ranks/rlimits.h"
#include "daemon/ranks/shutdown.h"
#include "daemon/stdio/log_sink.h"
#include "proto/base/text.h"

enum { NAME, LISTEN, SOCKET, STATE_DIRECTORY, RACK, NODE_TIMEOUT, PAUSE_LIMIT, FIXED_COUNT };

static struct {
    const char *name;
    char *value;
} fixed[FIXED_COUNT] = {[NAME] = {.name = "name"},
                        [LISTEN] = {.name = "listen"},
                        [SOCKET] = {.name = "socket"},
                        [STATE_DIRECTORY] = {.name = "state-dir"},
                        [RACK] = {.name = "rack"},
                        [NODE_TIMEOUT] = {.name = "node-timeout"},
                        [PAUSE_LIMIT] = {.name = "pause-limit"}};
static char *kept_warning;

void hf_settings_note(const struct hf_daemon_options *options)
{
    fixed[NAME].value = options->name;
    fixed[LISTEN].value = hf_format("%s %u", options->listen.host, options->listen.port);
    fixed[SOCKET].value = options->socket_path;
    fixed[STATE_DIRECTORY].value = options->state_directory;
    fixed[RACK].value = hf_format("%s", options->rack ? options->rack : "");
    fixed[NODE_TIMEOUT].value = hf_format("%" PRIu64, options->node_timeout_given * options->cluster.node_timeout_ms);
    fixed[PAUSE_LIMIT].value = hf_format("%" PRIu64, options->cluster.pause_limit_ms);
}

static void serialize_settings(struct hf_archive *archive, struct hf_daemon_options *options)
{
    struct hf_buffer changed = {0};
    for (size_t i = 0; i < FIXED_COUNT; i++) {
        char *given = fixed[i].value;
        hf_archive_text(archive, fixed[i].name, &fixed[i].value, 0);
        fixed[i].value = fixed[i].value ? fixed[i].value : given;
        if (strcmp(given, fixed[i].value))
            hf_buffer_print(&changed, "%s%s",
                            changed.size ? ", " : "these settings change only at a restart: ", fixed[i].name);
        if (given != fixed[i].value)
            free(given);
    }
    if (changed.size)
        kept_warning = hf_buffer_to_text(&changed);
    options->name = fixed[NAME].value;
    options->socket_path = fixed[SOCKET].value;
    options->state_directory = fixed[STATE_DIRECTORY].value;
}

const char *hf_settings_kept(void)
{
    return kept_warning ? kept_warning : "";
}

bool hf_identity_serialize(struct hf_archive *archive, struct hf_daemon_options *options)
{
    bool is_member = hf_daemon.cluster && hf_daemon.cluster->standing != HF_FORMING;
    HF_ARCHIVE(archive, is_member);
    if (!is_member)
        return false;
    char *listen_address = (char *)hf_daemon.listen_address;
    serialize_settings(archive, options);
    HF_ARCHIVE(archive, hf_daemon.socket_path, listen_address);
    HF_ARCHIVE_MESSAGE(archive, hf_daemon.self, member);
    hf_daemon.listen_address = listen_address;
    if (hf_archive_loads(archive) && hf_daemon.self) {
        hf_daemon.self->revision++;
        hf_daemon.self->slots = options->slots;
        hf_link_describe_program(hf_daemon.self);
    }
    return true;
}

static void check_peers(struct hf_archive *archive)
{
    for (size_t i = 0; i < hf_nodes_count(); i++) {
        const Hf__Member *peer = hf_nodes_at(i)->member;
        if (hf_nodes_at(i)->state != HF_NODE_DOWN && peer->id != hf_daemon.self->id &&
            !hf_link_shares_version(peer->link_version, peer->oldest_link_version))
            hf_archive_fail(archive, "this program cannot talk to %s, which speaks version %u of the daemons' protocol",
                            peer->name, peer->link_version);
    }
}

static void serialize_cluster(struct hf_archive *archive)
{
    bool waits_for_nodes = hf_daemon.cluster->patience;
    HF_ARCHIVE(archive, waits_for_nodes);
    hf_outage_allow_waiting(waits_for_nodes);
    hf_cluster_serialize(archive, hf_daemon.cluster);
}

static void serialize_submissions(struct hf_archive *archive)
{
    hf_submissions_serialize(archive, &hf_client_submitter);
}

void hf_daemon_serialize(struct hf_archive *archive)
{
    static const struct {
        const char *name;
        void (*serialize)(struct hf_archive *archive);
    } parts[] = {{"keys", hf_keys_serialize},
                 {"cluster", serialize_cluster},
                 {"nodes", hf_nodes_serialize},
                 {"forming", hf_forming_serialize},
                 {"state", hf_state_serialize},
                 {"network", hf_network_serialize},
                 {"rlimits", hf_rlimits_serialize},
                 {"events", hf_events_serialize},
                 {"checkpoints", hf_checkpoints_serialize},
                 {"jobs", hf_jobs_serialize},
                 {"logs", hf_log_sinks_serialize},
                 {"shutdown", hf_shutdown_serialize},
                 {"database", hf_database_serialize},
                 {"queue", hf_queue_serialize},
                 {"scheduler", hf_scheduler_serialize},
                 {"starting", hf_starting_serialize},
                 {"submissions", serialize_submissions},
                 {"sick_nodes", hf_sick_nodes_serialize},
                 {"control", hf_control_serialize},
                 {"reaper", hf_reaper_serialize}};
    for (size_t i = 0; i < HF_COUNT_OF(parts) && !hf_archive_has_failed(archive); i++)
        HF_ARCHIVE_GROUP (archive, parts[i].name)
            parts[i].serialize(archive);
    if (hf_archive_loads(archive))
        check_peers(archive);
}
