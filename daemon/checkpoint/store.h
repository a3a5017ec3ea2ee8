/* The parts of a job's checkpoints that this daemon holds. */
#pragma once

#include "daemon/checkpoint/checkpoint.h"
#include "daemon/checkpoint/image.h"
#include "daemon/checkpoint/ring.h"
#include "daemon/record/versions.h"
#include "proto/wire/archive.h"

/* Names a rank's part of the version `id`. `shard` is 0 for the whole part, or else the number of one of its shards. */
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

    /* The data, once it has arrived: a plain buffer for a small part, or else an image. */
    uint8_t *small;
    struct hf_image *image;
    char *problem;      /* why storing, fetching or copying the part failed, or NULL */
    bool committed;     /* its version is, or has been, in the job's record */
    bool is_counted_on; /* the version's commit will name this node as a holder of the part */
    /* Set if the part is here only to rebuild another part or shard, or to be written to disk. It is dropped once that
     * is done. */
    bool is_temporary;

    /* These fields are used while the part is being fetched from another node, or computed from shards or a whole
     * part. */
    uint64_t origin; /* the node that asked for this copy of an uncommitted part, or 0 */
    uint64_t source, retry_at_ms;
    unsigned attempts;
    struct hf_list rebuilding;
    bool is_being_made;

    /* These fields are used on the node whose rank stored the part, until the rank is told whether the copies were
     * made. */
    struct hf_list storing;
    uint32_t proc;
    struct hf_copy {
        uint64_t node; /* the node that is to hold this copy or shard, or 0 if none can */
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
    /* This node has begun to copy and save the versions committed by the coordinator's decisions up to this number. */
    uint64_t decisions_followed;
    uint64_t recovering_since_ms; /* time of the last view change or restore; 0 after a checkpoint */
    struct hf_procs waiting;      /* ranks here to wake when their `pending` requests may be retried */
    struct hf_list loans;         /* images that ranks are filling or reading */
    /* Recent restores from disk that were reported to the user, kept so that each is reported only once. */
    uint64_t announced[16];
};

/* Returns the job's checkpoint state, creating it if need be, and updates the list of nodes that can hold copies. */
struct hf_checkpoints *hf_store_of(struct hf_job *job);

/* Tells the ranks whose checkpoint requests got the reply `pending` to ask again. */
void hf_store_wake(struct hf_job *job);

/* Sets the callback that is called with a job's id when hf_store_begin_image, having failed with EAGAIN, may be tried
 * again. */
void hf_store_listen(void (*on_news)(uint64_t job));

/* Returns this node's entry for the part or shard, or NULL. The entry's data may not have arrived yet. */
struct hf_part *hf_part_find(const struct hf_job *job, struct hf_part_key key);
struct hf_part *hf_part_add(struct hf_job *job, struct hf_part_key key, const char *name, uint32_t needed);
void hf_part_drop(struct hf_job *job, struct hf_part *part);

/* If fetching the part has failed, drops its entry and those of its failed shards, so that they can be fetched anew. */
void hf_store_forget_failures(struct hf_job *job, struct hf_part_key key);

static inline bool hf_part_is_here(const struct hf_part *part)
{
    return part && (part->small || part->image);
}

/* Begins an image for a part. It shares unchanged pages with this node's copy from the newest version of `name`. */
struct hf_image *hf_store_begin_image(struct hf_job *job, struct hf_part_key key, const char *name,
                                      struct hf_image_wish wish);

/* Tells the rank that stored the part whether its copies were made. Does nothing until that is known, unless
 * `is_given_up` says that the checkpoint was abandoned. */
void hf_part_report(struct hf_job *job, struct hf_part *part, bool is_given_up);
void hf_store_report(struct hf_job *job);

void hf_store_serialize(struct hf_archive *archive, struct hf_checkpoints *store);
