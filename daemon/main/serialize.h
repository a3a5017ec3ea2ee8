/* Carries a standing daemon's whole state across an upgrade. It comes in two parts, since the settings are needed
 * before the rest can be set up. */
#pragma once

#include "daemon/main/options.h"
#include "proto/wire/archive.h"

/* Notes the settings that an upgrade cannot change. Call it before the options are used. */
void hf_settings_note(const struct hf_daemon_options *options);
/* Loading puts those settings back, and sets `hf_daemon.self` to the daemon's next revision. Returns whether the daemon
 * was in its cluster. If it was not, the archive holds nothing more. */
bool hf_identity_serialize(struct hf_archive *archive, struct hf_daemon_options *options);
/* After loading: a warning that names the changed settings that were put back, or "". */
const char *hf_settings_kept(void);

/* Load it after hf_node_start. */
void hf_daemon_serialize(struct hf_archive *archive);
