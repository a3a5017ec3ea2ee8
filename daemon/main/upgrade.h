/* An upgrade replaces a standing daemon's program and settings by exec. The process, its id in the cluster, its ranks
 * and its sockets all stay, and its state goes across in an archive (proto/wire/archive.h).
 *
 * First the new program is run as a *trial*, which loads a copy of the state and reads the settings. Only if that works
 * does the daemon save its state again, and exec. Both copies are saved while no background work is under way. */
#pragma once

#include "daemon/ranks/reaper.h"
#include "proto/wire/archive.h"

/* What a program that starts as the second half of an upgrade, or as its trial, finds. */
struct hf_inheritance {
    int archive_fd; /* -1 for a daemon that starts afresh */
    bool is_trial;
    struct hf_reaper_lineage reaper;
};

/* Call first. Removes the trial's option from `argv`, and keeps `argv` for the next upgrade. */
struct hf_inheritance hf_upgrade_prepare(char **argv);

/* `serialize` saves the daemon's state. A daemon that is still forming has none, and calls `start_again` in place of
 * the exec. From now on, SIGHUP begins an upgrade. */
void hf_upgrade_listen(void (*serialize)(struct hf_archive *archive), const char *config_path,
                       void (*start_again)(void));
/* The path by which the daemon was started, with any symbolic links still in it. */
const char *hf_upgrade_program(void);

/* `asker` is the daemon that awaits an answer with this number. */
void hf_upgrade_begin(uint64_t asker, uint64_t number);
/* Call at the end of each turn of the event loop, when all that was queued has been sent. */
void hf_upgrade_advance(void);

/* These are for the new program. hf_upgrade_end_trial reports that the trial has worked. hf_upgrade_finish announces
 * the upgrade, with the names of the changed settings that the daemon could not take. */
struct hf_archive *hf_upgrade_open(struct hf_inheritance inheritance);
_Noreturn void hf_upgrade_end_trial(void);
void hf_upgrade_finish(const char *kept_settings);
