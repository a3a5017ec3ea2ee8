/* The definitions for snapshots that the daemon, the library and the commands all use. A snapshot is a checkpoint with
 * a reserved name, in which each rank's part is its saved process (its image). */
#pragma once

#include <stdatomic.h>

#include "proto/base/util.h"

#define HF_SNAPSHOT_NAME "holdfast-snapshot"
#define HF_IMAGE_MAGIC "HFIMAGE\n"

enum { HF_IMAGE_FORMAT = 1, HF_STATUS_SUSPENDED = 75 };

enum hf_snapshot_step {
    HF_SNAPSHOT_NONE,
    HF_SNAPSHOT_PREPARE, /* get memory for the image, while the program runs on */
    HF_SNAPSHOT_DRAIN,   /* keep the program out of MPI, and receive what is in flight */
    HF_SNAPSHOT_PARK,    /* stop the program's threads, and list the process's memory and files */
    HF_SNAPSHOT_COPY,    /* copy the process's memory; all ranks are stopped, so the copies are consistent */
    HF_SNAPSHOT_STORE,   /* sync the open files, while the daemons store the ranks' images */
    HF_SNAPSHOT_COMMIT,  /* the snapshot is committed; a job being suspended waits until it is on disk */
    HF_SNAPSHOT_CHOOSE,  /* to restore: a new process reports the newest version that it can open */
    HF_SNAPSHOT_LOAD,    /* to restore: the process undoes later changes to files, and reads its image */
};

/* The step that a rank is to take. The daemon writes this struct in the rank's mailbox instead of sending a notice,
 * since a rank whose threads are stopped cannot allocate the memory to decode a notice. */
struct hf_snapshot_order {
    _Atomic uint32_t serial; /* changes with each step, after the other fields; the rank waits on it as a futex */
    uint32_t step;
    bool holds; /* the program is to stay stopped after the copy, since the job moves or ends */
    uint64_t id;
    /* `part` is the index of this process's part in the snapshot. `roster_sum` is a checksum of the list of saved
     * processes (daemon/record/roster.h), which a restore compares with the one in the image. */
    uint32_t part;
    uint64_t roster_sum;
    /* The version to be saved or restored. In HF_SNAPSHOT_CHOOSE, it is the newest version that the process may
     * choose. */
    uint64_t version;
    /* The inodes of the rank's standard input, output and error, and how many bytes have passed through each. */
    uint64_t stream_inodes[3], stream_offsets[3];
};

/* A range of an image's bytes. */
struct hf_image_section {
    uint64_t offset, bytes;
};

/* The first bytes of a rank's image, which are the same in every version of the image format. libmpi/snapshot/image.h
 * describes the rest of the image. */
struct hf_image_front {
    char magic[8];
    uint64_t format;
    struct hf_image_section job; /* in rank 0's image: an encoded JobSpec */
};
