/* The parts of a job's checkpoints that this daemon holds. */
#pragma once

#include "daemon/checkpoint/checkpoint.h"
#include "daemon/checkpoint/image.h"
#include "daemon/checkpoint/ring.h"
#include "daemon/record/versions.h"

/* Names a rank's part of one version, or one shard of that (shards.h). */
struct hf_part_key {
    uint64_t id;
    uint32_t rank, shard;
};

struct hf_part {
    struct hf_list link;
    struct hf_part_key key;
    char *name;
    uint32_t needed, restarts;
    uint64_t part_bytes; /* the length of the whole part; 0 until it is known */

    /* One of these two is set once the part has arrived. */
    uint8_t *small;
    struct hf_image *image;
    char *problem;      /* why storing, fetching or copying the part failed, or NULL */
    bool committed;     /* its version is, or has been, in the job's record */
    bool is_counted_on; /* its commit will name this node as a holder */
    /* This node is not to keep the part. The part is here only to rebuild a part or shard, or to be written to disk,
     * and is then dropped. */
    bool is_temporary;

    /* Used while the part is being fetched, or made from what else is here (rebuild.h). */
    uint64_t origin; /* the node that waits for this copy, if it is not committed yet */
    uint64_t source, retry_at_ms;
    unsigned attempts;
    struct hf_list rebuilding;
    bool is_being_made;

    /* Used on the rank's node, until the rank has been told whether the part's copies were made. */
    struct hf_list storing;
    uint32_t proc;
    struct hf_copy {
        uint64_t node; /* 0 if none can take it */
        bool made;
    } * copies;
    size_t copy_count;
};

struct hf_checkpoints {
    struct hf_list parts, rebuilding, storing;
    struct hf_map parts_by_key;
    struct hf_timer *rebuild_timer;
    struct hf_pool *pool;
    struct hf_ring ring;
    struct hf_disk *disk;
    uint64_t decisions_followed;  /* versions committed by later decisions are yet to be copied and saved */
    uint64_t recovering_since_ms; /* when the view last changed or a part was read; 0 after a checkpoint */
    struct hf_procs waiting;      /* ranks here to wake when their `pending` requests may be retried */
    struct hf_list loans;         /* images that ranks are filling or reading */
    uint64_t announced[16];       /* recent resumes from disk, so that each is announced only once */
};

/* Makes the job's store if need be, and brings its ring up to date. */
struct hf_checkpoints *hf_store_of(struct hf_job *job);

/* Tells the ranks whose checkpoint requests got the reply `pending` to ask again. */
void hf_store_wake(struct hf_job *job);

/* Sets the `on_news` callback of every job's pool (pool.h), which is called when an EAGAIN may be retried. */
void hf_store_listen(void (*on_news)(uint64_t job));

/* NULL if there is none. */
struct hf_part *hf_part_find(const struct hf_job *job, struct hf_part_key key);
struct hf_part *hf_part_add(struct hf_job *job, struct hf_part_key key, const char *name, uint32_t needed);
void hf_part_drop(struct hf_job *job, struct hf_part *part);

/* Drops a part and its shards where fetching them has failed, so that they can be tried again. */
void hf_store_forget_failures(struct hf_job *job, struct hf_part_key key);

static inline bool hf_part_is_here(const struct hf_part *part)
{
    return part && (part->small || part->image);
}

/* Begins an image for a part. It shares unchanged pages with this node's copy from the newest version of `name`. */
struct hf_image *hf_store_begin_image(struct hf_job *job, struct hf_part_key key, const char *name,
                                      struct hf_image_wish wish);

/* Tells the rank that stored the part whether its copies were made, once that is known or the part `is_given_up`. */
void hf_part_report(struct hf_job *job, struct hf_part *part, bool is_given_up);
void hf_store_report(struct hf_job *job);
