/* The job database's SQLite file. Writes are batched, and made by a thread. Reads use an index, and are made at once.
 */
#pragma once

#include "database.pb-c.h"
#include "proto/base/util.h"
#include "proto/wire/archive.h"

/* Opens or makes the file in `directory`, and passes each unfinished job's entry to `take`, which then owns it. Returns
 * NULL, or an error message that the caller frees. Without `take`, it only checks the file, which another daemon may
 * be using. */
char *hf_database_file_open(const char *directory, void (*take)(Hf__Entry *entry));

/* Stores a copy of the entry soon. Returns a ticket for hf_database_file_has_settled. */
uint64_t hf_database_file_put(const Hf__Entry *entry);

/* Whether the write is on disk, or has failed. A failed one is repeated later. */
bool hf_database_file_has_settled(uint64_t ticket);
void hf_database_file_on_settled(void (*listener)(void));
bool hf_database_file_is_failing(void);

/* Blocks until all that was put has settled. */
void hf_database_file_flush(void);

/* Returns an ended job's entry, which the caller frees, or NULL. */
Hf__Entry *hf_history_find(uint64_t id);

enum { HF_ANY_USER = -1 };

/* Passes up to `limit` ended jobs after `place` to `take`, which then owns each. `backwards` gives those before it. */
void hf_history_read(const Hf__HistoryPlace *place, bool backwards, int64_t uid, size_t limit,
                     void (*take)(void *data, Hf__Entry *entry), void *data);

/* The file has every job that ended before this time. After hf_history_set_whole(true), the time follows the clock. */
uint64_t hf_history_whole_until_ms(void);
void hf_history_set_whole(bool is_whole);

/* Loading passes the entries that the file lacks to `merge`, which must put them again. */
void hf_database_file_serialize(struct hf_archive *archive, bool (*merge)(const Hf__Entry *entry, uint64_t from));
