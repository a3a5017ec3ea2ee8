#include "daemon/database/file.h"

#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/background.h"
#include "daemon/base/daemon.h"
#include "daemon/job/owner.h"

enum {
    FORMAT = 1,
    HISTORY_LIMIT = 1000 * 1000,
    RETRY_MS = 5000,
    /* Allows for entries that are on their way, and for the differences between the nodes' clocks. */
    SLACK_MS = 10 * 60 * 1000,
    BUSY_MS = 1000,
};

/* A job's environment may hold secrets, so what is deleted is overwritten. */
static const char schema[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
                             "PRAGMA cache_size = -256; PRAGMA journal_size_limit = 1048576;"
                             "CREATE TABLE IF NOT EXISTS unfinished (id INTEGER PRIMARY KEY, entry BLOB);"
                             "CREATE TABLE IF NOT EXISTS history (id INTEGER UNIQUE, ended_ms, uid, entry BLOB);"
                             "CREATE INDEX IF NOT EXISTS by_end ON history (ended_ms, id);"
                             "CREATE INDEX IF NOT EXISTS by_user ON history (uid, ended_ms, id);"
                             "CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value);";

struct batch {
    struct hf_map entries; /* by id */
    uint64_t ticket, whole_until_ms;
    int error;
};

static sqlite3 *writer, *reader;
static pthread_mutex_t writer_lock = PTHREAD_MUTEX_INITIALIZER;
static struct batch waiting, writing;
static uint64_t settled, written, whole_until_ms;
static bool is_writing, is_failing, is_whole;
static struct hf_timer *timer;
static void (*settled_listener)(void);

/* Returns the statement, with its first parameters set to `numbers`. SQLite's calls report an error for NULL. */
static sqlite3_stmt *prepare(sqlite3 *database, const char *sql, const uint64_t *numbers, int count)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(database, sql, -1, &statement, NULL);
    for (int i = 0; statement && i < count; i++)
        sqlite3_bind_int64(statement, i + 1, (int64_t)HF_MIN(numbers[i], INT64_MAX));
    return statement;
}

#define PREPARE(database, sql, ...) \
    prepare(database, sql, (uint64_t[]){__VA_ARGS__}, (int)HF_COUNT_OF(((uint64_t[]){__VA_ARGS__})))

static int run(sqlite3_stmt *statement)
{
    int error = statement ? sqlite3_step(statement) : sqlite3_errcode(writer);
    sqlite3_finalize(statement);
    return error == SQLITE_DONE ? SQLITE_OK : error;
}

static uint64_t read_number(const char *sql)
{
    sqlite3_stmt *statement = prepare(writer, sql, NULL, 0);
    uint64_t number = sqlite3_step(statement) == SQLITE_ROW ? (uint64_t)sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return number;
}

static void read_entries(sqlite3_stmt *statement, void (*take)(void *data, Hf__Entry *entry), void *data)
{
    while (sqlite3_step(statement) == SQLITE_ROW) {
        void *bytes = (void *)sqlite3_column_blob(statement, 0);
        Hf__Entry *entry = hf_message_decode(&hf__entry__descriptor,
                                             (ProtobufCBinaryData){(size_t)sqlite3_column_bytes(statement, 0), bytes});
        if (entry && entry->info)
            take(data, entry);
        else
            hf_message_free(entry);
    }
    sqlite3_finalize(statement);
}

static int write_entry(const Hf__Entry *entry)
{
    const Hf__JobInfo *info = entry->info;
    bool has_ended = entry->state == HF__ENTRY__STATE__ENDED;
    ProtobufCBinaryData bytes = hf_message_encode(entry);
    sqlite3_stmt *statement =
        has_ended ? PREPARE(writer, "REPLACE INTO history VALUES (?, ?, ?, ?4)", info->id, info->ended_ms, info->uid)
                  : PREPARE(writer, "REPLACE INTO unfinished VALUES (?, ?4)", info->id);
    sqlite3_bind_blob64(statement, 4, bytes.data, bytes.len, free);
    int error = run(statement);
    return error || !has_ended ? error : run(PREPARE(writer, "DELETE FROM unfinished WHERE id = ?", info->id));
}

static void write_batch(void *data, HF_UNUSED int problem)
{
    struct batch *batch = data;
    pthread_mutex_lock(&writer_lock);
    int error = batch->ticket < written ? SQLITE_ABORT : sqlite3_exec(writer, "BEGIN", NULL, NULL, NULL);
    HF_MAP_EACH (entry, &batch->entries, const Hf__Entry)
        error = error ? error : write_entry(entry);
    if (!error && batch->whole_until_ms)
        error = run(PREPARE(writer, "REPLACE INTO marks VALUES ('whole_until_ms', ?)", batch->whole_until_ms));
    if (!error)
        error = run(
            PREPARE(writer, "DELETE FROM history WHERE rowid <= (SELECT max(rowid) FROM history) - ?", HISTORY_LIMIT));
    batch->error = error ? error : sqlite3_exec(writer, "COMMIT", NULL, NULL, NULL);
    if (batch->error)
        sqlite3_exec(writer, "ROLLBACK", NULL, NULL, NULL);
    else
        written = batch->ticket;
    pthread_mutex_unlock(&writer_lock);
}

static void start_writing(void *data);

static void on_written(HF_UNUSED void *data)
{
    if (writing.error && !is_failing)
        hf_log("cannot save the jobs in %s: %s", hf_daemon.state_directory, sqlite3_errstr(writing.error));
    is_failing = writing.error;
    HF_MAP_EACH (entry, &writing.entries, Hf__Entry) {
        if (is_failing && !hf_map_get(&waiting.entries, entry->info->id))
            hf_map_put(&waiting.entries, entry->info->id, entry);
        else
            hf_message_free(entry);
    }
    hf_map_clear(&writing.entries);
    settled = is_failing ? waiting.ticket : writing.ticket;
    is_writing = false;
    if (waiting.entries.count)
        hf_timer_start(&timer, is_failing ? RETRY_MS : hf_background_pause_ms(), start_writing, NULL);
    settled_listener();
}

static void start_writing(HF_UNUSED void *data)
{
    if (is_whole)
        waiting.whole_until_ms = whole_until_ms = hf_wall_clock_us() / 1000 - SLACK_MS;
    writing = waiting;
    waiting = (struct batch){.ticket = writing.ticket};
    is_writing = true;
    hf_owner_run_as(NULL, write_batch, on_written, &writing);
}

uint64_t hf_database_file_put(const Hf__Entry *entry)
{
    hf_message_free(hf_map_get(&waiting.entries, entry->info->id));
    hf_map_put(&waiting.entries, entry->info->id, hf_message_copy(entry));
    if (!is_writing && !timer)
        hf_timer_start(&timer, 0, start_writing, NULL);
    return ++waiting.ticket;
}

bool hf_database_file_has_settled(uint64_t ticket)
{
    return ticket <= settled || is_failing;
}

void hf_database_file_on_settled(void (*listener)(void))
{
    settled_listener = listener;
}

bool hf_database_file_is_failing(void)
{
    return is_failing;
}

void hf_database_file_flush(void)
{
    /* The thread may not have begun its batch, and will now find it overtaken. */
    HF_MAP_EACH (entry, &writing.entries, Hf__Entry)
        if (!hf_map_get(&waiting.entries, entry->info->id))
            hf_map_put(&waiting.entries, entry->info->id, hf_message_copy(entry));
    if (waiting.entries.count)
        write_batch(&waiting, 0);
}

static void take_unfinished(void *take, Hf__Entry *entry)
{
    (*(void (**)(Hf__Entry *))take)(entry);
}

char *hf_database_file_open(const char *directory, void (*take)(Hf__Entry *entry))
{
    char *path = hf_format("%s/jobs.db", directory), *problem = NULL;
    /* SQLite gives its other files the mode of this one. */
    if (take)
        close(open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    int error = sqlite3_open_v2(path, &writer, take ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY, NULL);
    sqlite3_busy_timeout(writer, BUSY_MS);
    uint64_t format = error ? 0 : read_number("PRAGMA user_version");
    if (format > FORMAT)
        problem = hf_format("%s has format %d, and this release reads format %d", path, (int)format, FORMAT);
    else if (error ||
             (error = sqlite3_exec(writer, take ? schema : "SELECT count(*) FROM unfinished", NULL, NULL, NULL)) ||
             /* Only a new file is written to, so that an upgrade succeeds on a full disk. */
             (take && !format && (error = sqlite3_exec(writer, "PRAGMA user_version = 1", NULL, NULL, NULL))) ||
             (error = sqlite3_open_v2(path, &reader, SQLITE_OPEN_READONLY, NULL)))
        problem = hf_format("cannot use %s: %s%s", path, sqlite3_errstr(error),
                            error == SQLITE_CORRUPT || error == SQLITE_NOTADB
                                ? "; remove it, and the daemon gets the jobs from the others"
                                : "");
    free(path);
    if (problem || !take)
        return problem;
    sqlite3_exec(reader, "PRAGMA cache_size = -256", NULL, NULL, NULL);
    whole_until_ms = read_number("SELECT value FROM marks WHERE name = 'whole_until_ms'");
    read_entries(prepare(reader, "SELECT entry FROM unfinished", NULL, 0), take_unfinished, &take);
    return NULL;
}

static void keep(void *found, Hf__Entry *entry)
{
    *(Hf__Entry **)found = entry;
}

Hf__Entry *hf_history_find(uint64_t id)
{
    Hf__Entry *found = hf_map_get(&waiting.entries, id);
    found = found ? found : hf_map_get(&writing.entries, id);
    if (found)
        return found->state == HF__ENTRY__STATE__ENDED ? hf_message_copy(found) : NULL;
    if (reader)
        read_entries(PREPARE(reader, "SELECT entry FROM history WHERE id = ?", id), keep, &found);
    return found;
}

void hf_history_read(const Hf__HistoryPlace *place, bool backwards, int64_t uid, size_t limit,
                     void (*take)(void *data, Hf__Entry *entry), void *data)
{
    const char *order = backwards ? "DESC" : "";
    char *sql =
        hf_format("SELECT entry FROM history WHERE (ended_ms, id) %c (?1, ?2) %s ORDER BY ended_ms %s, id %s LIMIT ?4",
                  backwards ? '<' : '>', uid == HF_ANY_USER ? "" : "AND uid = ?3", order, order);
    read_entries(PREPARE(reader, sql, place->ended_ms, place->id, (uint64_t)uid, limit), take, data);
    free(sql);
}

uint64_t hf_history_whole_until_ms(void)
{
    return whole_until_ms;
}

void hf_history_set_whole(bool whole)
{
    is_whole = whole;
}

void hf_database_file_serialize(struct hf_archive *archive, bool (*merge)(const Hf__Entry *entry, uint64_t from))
{
    HF_ARCHIVE(archive, waiting.ticket, settled, is_failing, is_whole);
    struct hf_map unwritten = waiting.entries;
    HF_ARCHIVE_MESSAGE_MAP(archive, unwritten, entry);
    if (!hf_archive_loads(archive))
        return;
    HF_MAP_EACH (entry, &unwritten, Hf__Entry) {
        merge(entry, 0);
        hf_message_free(entry);
    }
    hf_map_clear(&unwritten);
}
