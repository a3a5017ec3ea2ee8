#include "libmpi/snapshot/descriptors.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "libmpi/snapshot/event_loops.h"
#include "libmpi/snapshot/proc_fs.h"
#include "proto/base/descriptors.h"
#include "proto/base/file_systems.h"

enum { MEMORY_DEVICES = 1 /* the major number of /dev/null, /dev/zero and /dev/urandom */ };

struct lister {
    struct hf_listing *listing;
    const uint64_t *stream_inodes;
    struct hf_index listed; /* the index entries of the descriptors listed so far */
};

/* Returns whether the two descriptors share one open file description, as after dup. The test is to toggle O_NONBLOCK
 * on one, and see whether the other's flags change. */
static bool are_duplicates(const struct hf_descriptor_entry *one, const struct hf_descriptor_entry *other)
{
    if (one->device != other->device || one->inode != other->inode || one->position != other->position ||
        one->flags != other->flags || fcntl(one->fd, F_SETFL, one->flags ^ O_NONBLOCK))
        return false;
    bool shows = fcntl(other->fd, F_GETFL) != other->flags;
    fcntl(one->fd, F_SETFL, one->flags);
    return shows;
}

static bool add(struct hf_listing *listing, enum hf_entry_kind kind, struct hf_descriptor_entry descriptor,
                const char *path)
{
    struct hf_entry *entry = hf_listing_add(listing, kind, path, strlen(path) + 1);
    if (!entry)
        return false;
    entry->descriptor = descriptor;
    if (kind != HF_NAMELESS_FILE || !descriptor.size)
        return true;
    int readable = hf_open_again(descriptor.fd, O_RDONLY);
    void *contents = mmap(NULL, (size_t)descriptor.size, PROT_READ, MAP_PRIVATE, readable, 0);
    if (readable >= 0)
        close(readable);
    if (contents == MAP_FAILED)
        return hf_listing_refuse(listing, "cannot read a deleted file that it has open in %.300s", path);
    entry->descriptor.contents = contents;
    return hf_listing_add_bytes(listing, contents, (size_t)descriptor.size, &entry->data);
}

static bool add_locks(struct hf_listing *listing, int fd)
{
    char text[4096], kind[16], mode[16], end[24];
    long long start;
    hf_read_own(text, sizeof text, "fdinfo/%d", fd);
    for (const char *at = text; (at = strstr(at, "\nlock:")); at++) {
        if (sscanf(at, " lock: %*s %15s %*s %15s %*s %*s %lld %23s", kind, mode, &start, end) != 4)
            continue;
        struct hf_entry *entry = hf_listing_add(listing, HF_FILE_LOCK, NULL, 0);
        if (!entry)
            return false;
        entry->lock.fd = fd;
        entry->lock.command = !strcmp(kind, "POSIX") ? F_SETLK : !strcmp(kind, "OFDLCK") ? F_OFD_SETLK : 0;
        entry->lock.range = (struct flock){.l_type = strcmp(mode, "WRITE") ? F_RDLCK : F_WRLCK,
                                           .l_start = start,
                                           .l_len = strcmp(end, "EOF") ? strtoll(end, NULL, 10) - start + 1 : 0};
    }
    return true;
}

/* Returns whether `descriptor` is a dup of a descriptor that is already listed. If so, sets `descriptor->other` to the
 * listed descriptor's number. */
static bool find_original(struct lister *lister, struct hf_descriptor_entry *descriptor)
{
    lister->listed.end = lister->listing->index.end;
    HF_INDEX_EACH (earlier, &lister->listed) {
        if (lister->stream_inodes && hf_entry_is_descriptor(earlier) &&
            are_duplicates(&earlier->descriptor, descriptor)) {
            descriptor->other = earlier->descriptor.fd;
            return true;
        }
    }
    return false;
}

static bool add_file(struct lister *lister, struct hf_descriptor_entry descriptor, const struct stat *status,
                     char *path)
{
    struct hf_listing *listing = lister->listing;
    if (find_original(lister, &descriptor))
        return add(listing, HF_DUPLICATE, descriptor, "");
    /* A deleted file is saved with its contents. NFS renames such a file to .nfs0... for as long as it is open. */
    if (S_ISREG(status->st_mode) && (!status->st_nlink || strstr(path, "/.nfs0"))) {
        strrchr(path, '/')[1] = '\0';
        return add(listing, HF_NAMELESS_FILE, descriptor, path);
    }
    char own[32];
    size_t length = (size_t)snprintf(own, sizeof own, "/proc/%d/", getpid());
    if (!strncmp(path, own, length)) {
        memmove(path + strlen("/proc/self/"), path + length, strlen(path + length) + 1);
        memcpy(path, "/proc/self/", strlen("/proc/self/")); // NOLINT(bugprone-not-null-terminated-result)
    }
    return !lister->stream_inodes || (add(listing, HF_FILE, descriptor, path) && add_locks(listing, descriptor.fd));
}

static bool refuse(struct hf_listing *listing, int fd, const struct stat *status, const char *path)
{
    if (S_ISFIFO(status->st_mode) && fd <= STDERR_FILENO)
        return hf_listing_refuse(listing, "has its standard %s on a wrapper script's pipe; put the pipe after mpiexec",
                                 (const char *[]){"input", "output", "error"}[fd]);
    return hf_listing_refuse(listing, "has %s open, as descriptor %d",
                             S_ISSOCK(status->st_mode)   ? "a socket"
                             : S_ISFIFO(status->st_mode) ? "a pipe to another process"
                                                         : path,
                             fd);
}

static bool add_descriptor(int fd, void *data)
{
    struct lister *lister = data;
    struct stat status;
    char link[48], path[PATH_MAX + 16];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = hf_fd_is_own(fd) || fstat(fd, &status) ? -1 : readlink(link, path, PATH_MAX);
    if (length < 0)
        return true;
    path[length] = '\0';
    struct hf_descriptor_entry descriptor = {.fd = fd,
                                             .flags = fcntl(fd, F_GETFL),
                                             .fd_flags = fcntl(fd, F_GETFD),
                                             .position = lseek(fd, 0, SEEK_CUR),
                                             .size = S_ISREG(status.st_mode) ? status.st_size : 0,
                                             .device = status.st_dev,
                                             .inode = status.st_ino};
    if (*path == '/' && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ||
                         (S_ISCHR(status.st_mode) && major(status.st_rdev) == MEMORY_DEVICES)))
        return add_file(lister, descriptor, &status, path);
    if (!lister->stream_inodes)
        return true;
    for (descriptor.other = 0; S_ISFIFO(status.st_mode) && descriptor.other < 3; descriptor.other++)
        if (status.st_ino == lister->stream_inodes[descriptor.other])
            return add(lister->listing, HF_STREAM, descriptor, "");
    if (!hf_event_loops_can_save(&descriptor, path))
        return refuse(lister->listing, fd, &status, path);
    return find_original(lister, &descriptor) ? add(lister->listing, HF_DUPLICATE, descriptor, "")
                                              : hf_event_loops_add(lister->listing, descriptor, path);
}

bool hf_descriptors_list(struct hf_listing *listing, const uint64_t stream_inodes[3])
{
    char directory[PATH_MAX];
    ssize_t length = readlink("/proc/self/cwd", directory, sizeof directory - 1);
    directory[HF_MAX(length, 0)] = '\0';
    if (*directory != '/' || hf_name_is_deleted(directory))
        return hf_listing_refuse(listing, "has a working directory that no longer exists");
    struct lister lister = {listing, stream_inodes, {listing->index.end, listing->index.end}};
    return hf_listing_add(listing, HF_WORKING_DIRECTORY, directory, strlen(directory) + 1) &&
           (hf_each_own("fd", add_descriptor, &lister) || hf_listing_refuse(listing, "cannot list its descriptors"));
}

void hf_descriptors_settle(const struct hf_listing *listing)
{
    struct stat status;
    HF_INDEX_EACH (entry, &listing->index)
        if (entry->kind == HF_FILE && entry->descriptor.size && !fstat(entry->descriptor.fd, &status))
            entry->descriptor.size = HF_MIN(entry->descriptor.size, status.st_size);
}

void hf_descriptors_sync(const struct hf_listing *listing, bool all)
{
    HF_INDEX_EACH (entry, &listing->index) {
        struct statfs system;
        /* The program may be running again, and may have reused this descriptor's number for another file. Syncing that
         * file does no harm. */
        if (entry->kind == HF_FILE && (entry->descriptor.flags & O_ACCMODE) != O_RDONLY &&
            !fstatfs(entry->descriptor.fd, &system) && (all || !hf_file_system_is_local(&system)))
            fdatasync(entry->descriptor.fd);
    }
}

struct search {
    uint64_t inode;
    int fd;
};

static bool is_other_file(int fd, void *data)
{
    struct search *search = data;
    struct stat status;
    search->fd = !fstat(fd, &status) && S_ISFIFO(status.st_mode) && status.st_ino == search->inode ? fd : -1;
    return search->fd < 0;
}

int hf_pipe_find(uint64_t inode)
{
    struct search search = {inode, -1};
    hf_each_own("fd", is_other_file, &search);
    return search.fd;
}

uint64_t hf_input_position(uint64_t inode, uint64_t written, int *fd)
{
    int unread = 0;
    if ((*fd = hf_pipe_find(inode)) < 0 || ioctl(*fd, FIONREAD, &unread))
        return 0;
    return written - HF_MIN(written, (uint64_t)unread);
}
