/* Reopens the descriptors that an image lists. They first get temporary numbers, above the highest in the image, and
 * are later moved to their old numbers. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libmpi/client/daemon.h"
#include "libmpi/snapshot/descriptors.h"
#include "libmpi/snapshot/event_loops.h"
#include "libmpi/snapshot/loading.h"
#include "proto/base/descriptors.h"

enum { COPY_BYTES = HF_MIB, OPENING_FLAGS = O_CREAT | O_EXCL | O_TRUNC | (O_TMPFILE & ~O_DIRECTORY) };

static int *staged; /* the temporary descriptor for each number in the image, or 0 if that number is unused */
static int count;   /* one more than the highest descriptor number in the image */
static int connection;

/* Returns a dup of this process's descriptor with the entry's number, if it is already open on the entry's file with
 * the same flags, or else -1. Unlike reopening, this keeps the file position shared with a wrapper script that opened
 * the file. */
static int inherit(const struct hf_entry *entry)
{
    struct stat own, named;
    int fd = entry->descriptor.fd;
    bool is_same = !fstat(fd, &own) && !stat(entry->text, &named) && own.st_dev == named.st_dev &&
                   own.st_ino == named.st_ino && fcntl(fd, F_GETFL) == entry->descriptor.flags;
    return is_same ? dup(fd) : -1;
}

static int open_file(const struct hf_entry *entry, int *fd)
{
    struct stat status;
    if (((*fd = inherit(entry)) < 0 && (*fd = open(entry->text, entry->descriptor.flags & ~OPENING_FLAGS)) < 0) ||
        fstat(*fd, &status))
        return hf_fail(MPI_ERR_IO, "cannot open %.160s again: %m", entry->text);
    if (status.st_size < entry->descriptor.size)
        return hf_fail(MPI_ERR_IO, "finds %.160s shorter than it was at the snapshot", entry->text);
    return MPI_SUCCESS;
}

static int remake_file(struct hf_loading *loading, const struct hf_entry *entry, int *fd)
{
    if ((*fd = open(entry->text, O_TMPFILE | O_RDWR, 0600)) < 0)
        *fd = memfd_create("restored", 0);
    char *bytes = hf_reallocate(NULL, COPY_BYTES, 1);
    int error = *fd < 0 ? hf_fail(MPI_ERR_IO, "cannot make a temporary file: %m") : MPI_SUCCESS;
    for (uint64_t done = 0, step; !error && done < entry->data.bytes; done += step) {
        step = HF_MIN(entry->data.bytes - done, COPY_BYTES);
        if (!(error = hf_part_read(&loading->part, entry->data.offset + done, step, bytes)) &&
            !hf_write_all(*fd, bytes, step))
            error = hf_fail(MPI_ERR_IO, "cannot write a temporary file in %.160s: %m", entry->text);
    }
    free(bytes);
    return error;
}

static int stage_descriptor(struct hf_loading *loading, const struct hf_entry *entry)
{
    const struct hf_descriptor_entry *saved = &entry->descriptor;
    int fd;
    if (entry->kind == HF_FILE)
        HF_TRY(open_file(entry, &fd));
    else if (entry->kind == HF_NAMELESS_FILE)
        HF_TRY(remake_file(loading, entry, &fd));
    else if (entry->kind != HF_STREAM && entry->kind != HF_DUPLICATE)
        fd = hf_event_loops_remake(entry, entry->kind == HF_PIPE_END ? staged[saved->other] : -1);
    else
        fd = dup(entry->kind == HF_STREAM ? hf_pipe_find(loading->order.stream_inodes[saved->other])
                                          : staged[saved->other]);
    if ((staged[saved->fd] = fcntl(fd, F_DUPFD, count)) < 0)
        return hf_fail(MPI_ERR_IO, "cannot open descriptor %d again: %m", saved->fd);
    close(fd);
    fcntl(staged[saved->fd], F_SETFL, saved->flags);
    lseek(staged[saved->fd], saved->position, SEEK_SET);
    return MPI_SUCCESS;
}

int hf_descriptors_stage(struct hf_loading *loading)
{
    count = STDERR_FILENO + 1;
    HF_INDEX_EACH (entry, &loading->index)
        count = hf_entry_is_descriptor(entry) ? HF_MAX(count, entry->descriptor.fd + 1) : count;
    staged = hf_allocate((size_t)count * sizeof *staged);
    /* Lift the limit on descriptors, to make room for the temporary ones. The image's own limit is restored later. */
    hf_fd_limit_lift();
    HF_INDEX_EACH (entry, &loading->index) {
        if (hf_entry_is_descriptor(entry))
            HF_TRY(stage_descriptor(loading, entry));
        else if (entry->kind == HF_WORKING_DIRECTORY && chdir(entry->text))
            return hf_fail(MPI_ERR_IO, "cannot enter %.160s: %m", entry->text);
    }
    connection = fcntl(hf_daemon_connection(), F_DUPFD_CLOEXEC, count);
    return connection < 0 ? hf_fail(MPI_ERR_OTHER, "has too many open files") : MPI_SUCCESS;
}

/* Takes a saved file lock again. Failure is ignored: it can mean that a lost node's own copy of this lock has not
 * expired yet, but not that another rank holds a conflicting lock, since none did at the snapshot. */
static void lock_again(const struct hf_entry *entry)
{
    if (entry->lock.command)
        fcntl(entry->lock.fd, entry->lock.command, &entry->lock.range);
    else
        flock(entry->lock.fd, (entry->lock.range.l_type == F_WRLCK ? LOCK_EX : LOCK_SH) | LOCK_NB);
}

int hf_descriptors_replace(const struct hf_loading *loading)
{
    for (int fd = 0; fd < count; fd++)
        close(fd);
    HF_INDEX_EACH (entry, &loading->index)
        if (hf_entry_is_descriptor(entry))
            dup3(staged[entry->descriptor.fd], entry->descriptor.fd,
                 entry->descriptor.fd_flags & FD_CLOEXEC ? O_CLOEXEC : 0);
    if (connection != count)
        dup3(connection, count, O_CLOEXEC);
    closefrom(count + 1);
    HF_INDEX_EACH (entry, &loading->index) {
        if (entry->kind == HF_FILE_LOCK)
            lock_again(entry);
        else if (entry->kind == HF_EPOLL)
            hf_epoll_watch_again(entry);
    }
    return count;
}
