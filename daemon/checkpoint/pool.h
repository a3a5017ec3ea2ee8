/* Allocates the storage for one job's checkpoints on this node. The space comes from a few large sparse files, the
 * *arenas*, so that a part needs no descriptor of its own. An arena is a memfd, or a nameless file on disk for what
 * does not fit in memory. */
#pragma once

#include "daemon/job/job.h"
#include "proto/layout/pages.h"
#include "proto/wire/archive.h"

struct hf_pool;

struct hf_space {
    struct hf_arena *arena; /* the file that the space is in; NULL if no space is reserved */
    struct hf_extent extent;
    uint64_t length;
    bool on_disk;
};

/* Makes a pool with one reference. The pool lasts until its last reference is released, and so may outlive its job.
 * `on_news` is called with the job's id when a call that failed with EAGAIN may be tried again. */
struct hf_pool *hf_pool_new(const struct hf_job *job, void (*on_news)(uint64_t job));
struct hf_pool *hf_pool_retain(struct hf_pool *pool);
void hf_pool_release(struct hf_pool *pool);
void hf_pool_tell_news(const struct hf_pool *pool);

/* Reserves `length` bytes in one of the pool's files, which use no memory or disk space until they are written. On
 * failure, returns false and sets errno, which is EAGAIN while a file is being opened on disk. */
bool hf_pool_take(struct hf_pool *pool, bool on_disk, uint64_t length, struct hf_space *space);
void hf_pool_give_back(struct hf_pool *pool, struct hf_space space);

/* Frees the memory or disk space behind a range of `space`. It may block, so call it through hf_pool_chore. */
void hf_space_punch(struct hf_space space, uint64_t offset, uint64_t length);

/* Calls `work` in another thread, and then `done` on the event loop. */
void hf_pool_chore(struct hf_pool *pool, void (*work)(void *data), void (*done)(void *data), void *data);

void hf_pool_serialize(struct hf_archive *archive, struct hf_pool *pool);
void hf_space_serialize(struct hf_archive *archive, struct hf_pool *pool, struct hf_space *space);
