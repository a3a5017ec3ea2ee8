/* One node's share of writing a version to the checkpoint directory. Each node writes its parts into a folder that ends
 * in ".partial". The one that finds all parts there commits the version by renaming the folder, and then removes the
 * older versions, except for the newest undamaged one. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "daemon/checkpoint/image.h"
#include "proto/layout/checkpoint_format.h"

struct hf_save {
    struct hf_list link;
    uint64_t job;
    char *name, *checkpoint_path;
    struct hf_saved_version version;
    uint32_t ranks;
    ProtobufCBinaryData metadata;
    /* `is_ours` is set if the checkpoint directory is known to hold no other job's checkpoint of this name.
     * `is_for_disk` is set if every node is to finish writing this version, even if a newer one is committed. */
    bool is_ours, is_for_disk;
    uint64_t last_written_id; /* the id of the last version whose parts this node wrote */
    struct hf_saved_part {
        uint32_t rank;
        bool is_first_writer; /* this node is the part's original writer, and is not standing in for a lost node */
        uint64_t bytes;
        uint8_t *small;
        struct hf_image *image;
    } * parts;
    size_t part_count;

    /* The event loop and the writing thread both use these fields while the write is under way. */
    _Atomic bool is_cancelled, is_deleted;
    _Atomic uint64_t moved_ms, unsynced_bytes, written_bytes;

    int cause;
    const struct hf_saved_part *failed_part;
};

/* Writes this node's parts of the version, and sets `save->cause` to 0 or an errno. A nonzero `problem` is an errno
 * that fails the write at once. This call blocks, so it runs in a thread, with the rights of the job's owner. */
void hf_save_run(void *save, int problem);
