#include "daemon/cluster/keys.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/daemon.h"
#include "daemon/net/tls.h"
#include "proto/base/crash_point.h"

#define STEP(NAME) HF__REKEY__STEP__##NAME

struct change {
    uv_work_t work;
    uint64_t asker, number;
    Hf__Rekey__Step step;
    uint8_t key[HF_KEY_BYTES];
    char *problem;
};

static char *path, *next_path;
static uint8_t key[HF_KEY_BYTES], next[HF_KEY_BYTES]; /* equal unless a change is under way */
static bool is_writing;

char *hf_keys_start(const char *given)
{
    char *problem = hf_key_file_read(given, key);
    if (problem)
        return problem;
    if (!(path = realpath(given, NULL)) || !hf_tls_start(key))
        return hf_format("cannot set up TLS");
    next_path = hf_format("%s.new", path);
    memcpy(next, key, sizeof key);
    if (access(next_path, F_OK) || (problem = hf_key_file_read(next_path, next)))
        return problem;
    if (memcmp(next, key, sizeof key))
        hf_log("a change of key was interrupted; to finish it, run: holdfast rekey %s", next_path);
    hf_tls_set_keys(next, key, true);
    return NULL;
}

static void write_files(uv_work_t *work)
{
    struct change *change = work->data;
    bool is_final = change->step == STEP(FINISH);
    if (is_final || memcmp(change->key, next, sizeof next))
        change->problem = hf_key_file_replace(is_final ? path : next_path, change->key);
    HF_CRASH_POINT("rekey.written");
    if (is_final && !change->problem && unlink(next_path) && errno != ENOENT)
        change->problem = hf_format("cannot remove %s: %s", next_path, strerror(errno));
}

static void answer(struct change *change)
{
    Hf__Rekey *reply = HF_MESSAGE(Rekey, rekey, .number = change->number, .problem = change->problem);
    hf_cluster_send(hf_daemon_cluster(), change->asker, HF_NODE_MESSAGE(REKEYED, .rekeyed = reply));
    free(change->problem);
    free(change);
}

static void on_written(uv_work_t *work, HF_UNUSED int status)
{
    struct change *change = work->data;
    is_writing = false;
    if (!change->problem) {
        bool is_new = memcmp(next, change->key, sizeof next);
        memcpy(next, change->key, sizeof next);
        if (change->step == STEP(FINISH))
            memcpy(key, next, sizeof key);
        /* Accepting a key again changes nothing, since others may have dropped the old key already. */
        if (change->step != STEP(ACCEPT))
            hf_tls_set_keys(next, key, false);
        else if (is_new)
            hf_tls_set_keys(key, next, true);
    }
    answer(change);
}

void hf_keys_change(uint64_t asker, const Hf__Rekey *step)
{
    struct change *change = hf_allocate(sizeof *change);
    *change = (struct change){.work.data = change, .asker = asker, .number = step->number, .step = step->step};
    if (!path || step->key.len != HF_KEY_BYTES || (unsigned)step->step > STEP(FINISH))
        change->problem = hf_format("the request is malformed");
    else if (is_writing)
        change->problem = hf_format("another change of key is under way");
    else if (memcmp(key, next, sizeof key) && memcmp(step->key.data, next, sizeof next))
        change->problem =
            hf_format("an earlier change was interrupted; finish that first, with the key in %s", next_path);
    if (change->problem || step->step == STEP(CHECK)) {
        answer(change);
        return;
    }
    memcpy(change->key, step->key.data, HF_KEY_BYTES);
    is_writing = true;
    uv_queue_work(hf_daemon.loop, &change->work, write_files, on_written);
}

void hf_keys_serialize(struct hf_archive *archive)
{
    static uint8_t in_use[HF_KEY_BYTES];
    memcpy(in_use, key, sizeof key);
    HF_ARCHIVE_RAW(archive, in_use);
    if (memcmp(in_use, key, sizeof key))
        hf_archive_fail(archive, "%s does not hold the key that is in use; only holdfast rekey changes that", path);
}
