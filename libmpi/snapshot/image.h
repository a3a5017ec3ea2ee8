/* A rank's image, in format 1: a header on a page of its own, the saved bytes, zeroes, and an index.
 *
 * The index has what is needed before the memory is back: how to map the memory, and which files to open. All else,
 * such as the threads' state, comes back with the memory. So the new process only loads the image and calls the
 * header's `resume`, and the copy of this library that is in the image finishes the restore. */
#pragma once

#include <fcntl.h>
#include <sys/prctl.h>

#include "libmpi/snapshot/machine.h"
#include "proto/layout/snapshot.h"

/* What a new process passes to the image's copy of this library, once it has loaded the image. It is the argument of
 * `resume` in the image's header. */
struct hf_arrival_note {
    struct hf_span scaffold; /* the loader's temporary memory, which holds this note; unmap it afterwards */
    struct hf_span vdso;
    int connection;
    uint32_t mailbox_index, notices_seen;
    uint64_t version;
    char identity[256];
    char undo_setting[4200]; /* the value of HF_UNDO_VARIABLE */
};

/* The kernel's record of where the code, heap, stack and arguments are, and the auxiliary vector, by which a debugger
 * finds the program. */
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
    uintptr_t thread_pointer; /* the main thread's pointer to its thread-local storage */
    uint32_t proc;
    bool logs_files;
    uint64_t stream_offsets[3];
    uint64_t roster_sum;
};

enum hf_entry_kind {
    /* The kinds up to HF_WINDOW are memory mappings. Each is followed by HF_PAGES entries for those of its pages that
     * this rank has saved. Untouched pages, and unmodified pages of a mapped file, are not saved. */
    HF_PRIVATE_MEMORY,
    HF_SHARED_MEMORY,
    HF_STACK,
    HF_MAPPED_FILE,
    HF_CONTROL_BLOCK,
    HF_WINDOW, /* `text` has the window's group, as ranges of process ids */
    HF_PAGES,

    /* The kinds from HF_FILE to HF_DUPLICATE are open file descriptors. */
    HF_FILE,
    HF_NAMELESS_FILE, /* a deleted file, saved with its contents; `text` has the folder that it was in */
    HF_STREAM,        /* the daemon's pipe for stdin, stdout or stderr; `other` is 0, 1 or 2 */
    /* One end of a pipe that has both ends in this process. In the pipe's first entry, `other` equals `fd`, `size` is
     * the capacity, and `text` has the unread bytes. In later entries, `other` is an earlier entry's descriptor. */
    HF_PIPE_END,
    HF_EVENTFD,   /* `size` is its count, and `other` its flags */
    HF_EPOLL,     /* `text` has the watched descriptors, with their events and data */
    HF_DUPLICATE, /* a dup of the earlier descriptor `other` */

    HF_FILE_LOCK,
    HF_WORKING_DIRECTORY,
};

/* Identifies a version of a mapped file, so that a restore can tell whether the file has changed. */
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
            void *contents; /* where a deleted file is mapped while the snapshot is taken */
        } descriptor;
        struct {
            int fd, command; /* `command` is for fcntl, or is 0 for a lock taken with flock */
            struct flock range;
        } lock;
    };
    char text[]; /* a path, unless the comment on the entry's kind says otherwise */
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
