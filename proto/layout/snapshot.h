/* What the daemon, the library and the commands share about snapshots. A snapshot is a checkpoint with a reserved name,
 * whose parts are the ranks' images. */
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
    HF_SNAPSHOT_COPY,    /* every rank has stopped, so this is the instant that the snapshot shows */
    HF_SNAPSHOT_STORE,   /* every rank has copied its memory */
    HF_SNAPSHOT_COMMIT,  /* the snapshot is a version of the checkpoint; a suspended job waits here for the disk */
    HF_SNAPSHOT_CHOOSE,  /* a new process says which version it can open */
    HF_SNAPSHOT_LOAD,    /* it puts the files back, and reads its image */
};

/* The step that a rank is to take. It is in the rank's mailbox, since a rank whose threads are stopped cannot allocate
 * the memory to decode a notice. */
struct hf_snapshot_order {
    _Atomic uint32_t serial; /* written last; also the futex on which the rank waits */
    uint32_t step;
    bool holds; /* the program is to stay stopped after the copy, since the job moves or ends */
    uint64_t id;
    /* Which of the parts is this process's, and a checksum of the list of processes (daemon/record/roster.h). */
    uint32_t part;
    uint64_t roster_sum;
    /* The version to be saved or restored. In HF_SNAPSHOT_CHOOSE, it is the newest that may be. */
    uint64_t version;
    /* The inodes of the rank's standard input, output and error, and how many bytes have passed through each. */
    uint64_t stream_inodes[3], stream_offsets[3];
};

/* A range of an image's bytes. */
struct hf_image_section {
    uint64_t offset, bytes;
};

/* The start of every image, in every format. libmpi/snapshot/image.h has the rest. */
struct hf_image_front {
    char magic[8];
    uint64_t format;
    struct hf_image_section job; /* in rank 0's image: an encoded JobSpec */
};
