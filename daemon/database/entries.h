/* The job database has an entry for each job of a standing cluster: queued, running or ended. Every daemon has all of
 * it on its disk, so that the jobs outlive any nodes, and a power cut of all. Any daemon may change an entry, and of
 * two copies the one that is further along wins (database.proto). The unfinished jobs are also in memory. */
#pragma once

#include "daemon/database/file.h"
#include "proto/base/list.h"

#define HF_ENTRY(NAME) HF__ENTRY__STATE__##NAME

struct hf_entry {
    Hf__Entry *stored;
    struct hf_list link; /* in one of the two lists below */
    uint64_t ticket;     /* of its last write to the file */
};

/* Opens the file. Returns NULL, or an error message that the caller frees. */
char *hf_entries_open(const char *directory);

/* Registers `listener`, to be called with each entry that is new or has changed. `from` is the daemon that sent it, or
 * 0. A listener may not change entries. */
void hf_entries_listen(void (*listener)(const Hf__Entry *entry, uint64_t from));

/* Takes a copy of the entry, if that is newer than what this daemon has. Returns whether it was. */
bool hf_entries_merge(const Hf__Entry *entry, uint64_t from);

/* Changes an unfinished job's state. QUEUED begins a new attempt. */
void hf_entry_set_state(const struct hf_entry *entry, Hf__Entry__State state);

/* Ends a job that has no record, for the reason `why`. */
void hf_entry_end(const struct hf_entry *entry, Hf__JobInfo__End end, uint32_t status, const char *why);

/* Finds an unfinished job. */
struct hf_entry *hf_entry_find(uint64_t id);

/* The jobs that are queued, in the order in which they are to start, and the other unfinished ones. */
struct hf_list *hf_entries_queued(void);
struct hf_list *hf_entries_started(void);

/* Whether the daemon that its mpiexec was attached to has left the cluster. */
bool hf_entry_is_orphan(const Hf__Entry *entry);

bool hf_entry_goes_before(const Hf__Entry *one, const Hf__Entry *other);
uint64_t hf_entry_version(const Hf__Entry *entry);

/* What one user's unfinished jobs add up to. */
struct hf_usage {
    uint64_t queued_jobs, queued_bytes, started_ranks;
};

struct hf_usage hf_entries_usage(int64_t uid); /* HF_ANY_USER gives the sum */
