/* A rank's image, in format 1: a header on a page of its own, the saved bytes, zeroes, and an index.
 *
 * The index has what is needed before the memory is back: how to map it, and which files to open. All else, such as the
 * threads' registers, is in variables of this library, and comes back with the memory. So an image is restored by the
 * library that it holds, from the point that `resume` names on. */
#pragma once

#include <fcntl.h>
#include <sys/prctl.h>

#include "libmpi/snapshot/machine.h"
#include "proto/layout/snapshot.h"

/* What the process that loads an image tells the library in that image. */
struct hf_arrival_note {
    struct hf_span scaffold; /* holds this note, and is to be unmapped */
    struct hf_span vdso;
    int connection;
    uint32_t mailbox_index, notices_seen;
    uint64_t version;
    char identity[256];
    char undo_setting[4200]; /* the value of HF_UNDO_VARIABLE */
};

/* What the kernel knows of the heap, the stack and the arguments, and the vector by which a debugger finds the program.
 */
struct hf_process_layout {
    struct prctl_mm_map map;
    __u64 auxiliary_vector[128];
};

struct hf_image_header {
    struct hf_image_front front;
    struct hf_image_section index;
    struct hf_cpu cpu;
    struct hf_process_layout layout;
    void (*resume)(const struct hf_arrival_note *note);
    uintptr_t thread_pointer; /* of the main thread */
    uint32_t proc;
    bool logs_files;
    uint64_t stream_offsets[3];
    uint64_t roster_sum;
};

enum hf_entry_kind {
    /* Each of these is a mapping. The HF_PAGES entries after it have what it cannot get from its file. */
    HF_PRIVATE_MEMORY,
    HF_SHARED_MEMORY,
    HF_STACK,
    HF_MAPPED_FILE,
    HF_CONTROL_BLOCK,
    HF_WINDOW, /* `text` has its group, as runs */
    HF_PAGES,

    /* Each of these is a descriptor. */
    HF_FILE,
    HF_NAMELESS_FILE, /* `text` has the folder that it was in */
    HF_STREAM,        /* `other` is the standard stream that it is */
    HF_PIPE_END,      /* `other` is an earlier end; or else itself, with the pipe's `size`, and its bytes in `text` */
    HF_EVENTFD,       /* `size` is its count, and `other` its flags */
    HF_EPOLL,         /* `text` has what it watches */
    HF_DUPLICATE,     /* `other` is the earlier descriptor that it is a duplicate of */

    HF_FILE_LOCK,
    HF_WORKING_DIRECTORY,
};

/* What tells a mapped file from another version of itself. */
struct hf_file_stamp {
    uint64_t size, modified_ns;
    uint64_t build_id; /* a hash of the page that has an ELF file's build id, or 0 */
};

struct hf_entry {
    uint32_t kind, text_bytes;
    struct hf_image_section data;
    union {
        struct hf_mapping_entry {
            struct hf_span span;
            int protection, flavor;
            uint64_t file_offset, context;
            struct hf_file_stamp stamp;
        } mapping;
        struct hf_descriptor_entry {
            int fd, other, flags, fd_flags;
            int64_t position, size;
            uint64_t device, inode;
            void *contents; /* a nameless file's mapping, during the snapshot */
        } descriptor;
        struct {
            int fd, command; /* 0 for flock */
            struct flock range;
        } lock;
    };
    char text[]; /* a path, unless stated otherwise */
};

static inline size_t hf_entry_bytes(size_t text_bytes)
{
    return sizeof(struct hf_entry) + (text_bytes + 7) / 8 * 8;
}

struct hf_index {
    char *start, *end;
};

#define HF_INDEX_EACH(entry, index)                                                     \
    for (struct hf_entry *entry = (void *)(index)->start; (char *)entry < (index)->end; \
         entry = (void *)((char *)entry + hf_entry_bytes(entry->text_bytes)))

static inline bool hf_entry_is_mapping(const struct hf_entry *entry)
{
    return entry->kind <= HF_WINDOW;
}

static inline bool hf_entry_is_descriptor(const struct hf_entry *entry)
{
    return entry->kind >= HF_FILE && entry->kind <= HF_DUPLICATE;
}
