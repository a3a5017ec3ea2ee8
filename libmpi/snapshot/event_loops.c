#include "libmpi/snapshot/event_loops.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libmpi/snapshot/proc_fs.h"

#define EVENTFD "anon_inode:[eventfd]"
#define EPOLL "anon_inode:[eventpoll]"

struct watch {
    int fd;
    uint32_t events;
    uint64_t data;
};

static bool is_not_other_end(int fd, void *descriptor)
{
    const struct hf_descriptor_entry *end = descriptor;
    struct stat status;
    return fstat(fd, &status) || status.st_ino != end->inode || status.st_dev != end->device ||
           (fcntl(fd, F_GETFL) & O_ACCMODE) == (end->flags & O_ACCMODE);
}

bool hf_event_loops_can_save(const struct hf_descriptor_entry *descriptor, const char *path)
{
    return !strcmp(path, EVENTFD) || !strcmp(path, EPOLL) ||
           (!strncmp(path, "pipe:", strlen("pipe:")) && !hf_each_own("fd", is_not_other_end, (void *)descriptor));
}

static bool add(struct hf_listing *listing, enum hf_entry_kind kind, struct hf_descriptor_entry descriptor,
                size_t bytes)
{
    struct hf_entry *entry = hf_listing_add(listing, kind, listing->text, bytes);
    if (entry)
        entry->descriptor = descriptor;
    return entry;
}

static bool add_pipe_end(struct hf_listing *listing, struct hf_descriptor_entry descriptor)
{
    descriptor.other = descriptor.fd;
    HF_INDEX_EACH (earlier, &listing->index)
        if (earlier->kind == HF_PIPE_END && earlier->descriptor.inode == descriptor.inode)
            descriptor.other = earlier->descriptor.fd;
    if (descriptor.other != descriptor.fd)
        return add(listing, HF_PIPE_END, descriptor, 0);
    int both = hf_open_again(descriptor.fd, O_RDWR | O_NONBLOCK);
    if (both < 0 || (descriptor.size = fcntl(both, F_GETPIPE_SZ)) > HF_LISTING_TEXT_BYTES)
        return close(both), hf_listing_refuse(listing, "cannot read its pipe, descriptor %d", descriptor.fd);
    ssize_t held = read(both, listing->text, HF_LISTING_TEXT_BYTES);
    held = held > 0 ? write(both, listing->text, (size_t)held) : 0;
    close(both);
    return add(listing, HF_PIPE_END, descriptor, (size_t)HF_MAX(held, 0));
}

/* Adds an eventfd to `listing`, with its count and whether it has EFD_SEMAPHORE. Kernels before 6.5 do not show that
 * flag, so this adds 2 to the count and reads: only a semaphore returns 1. The count is then put back. */
static bool add_eventfd(struct hf_listing *listing, struct hf_descriptor_entry descriptor)
{
    enum { PROBE = 2 };
    hf_read_own(listing->text, HF_LISTING_TEXT_BYTES, "fdinfo/%d", descriptor.fd);
    const char *field = strstr(listing->text, "eventfd-count:");
    eventfd_t count = field ? strtoull(field + strlen("eventfd-count:"), NULL, 16) : UINT64_MAX, taken = 0;
    if (count > UINT64_MAX - 2 * PROBE || eventfd_write(descriptor.fd, PROBE) || eventfd_read(descriptor.fd, &taken))
        return hf_listing_refuse(listing, "cannot read its event descriptor %d", descriptor.fd);
    if (taken == 1)
        eventfd_read(descriptor.fd, &taken);
    else
        eventfd_write(descriptor.fd, count);
    descriptor.other = taken == 1 ? EFD_SEMAPHORE : 0;
    descriptor.size = (int64_t)count;
    return add(listing, HF_EVENTFD, descriptor, 0);
}

static bool add_epoll(struct hf_listing *listing, struct hf_descriptor_entry descriptor)
{
    struct watch watch;
    size_t bytes = 0;
    hf_read_own(listing->text, HF_LISTING_TEXT_BYTES, "fdinfo/%d", descriptor.fd);
    /* Parse in place. A struct watch is shorter than its line of text, so it overwrites only text already parsed. */
    for (char *at = listing->text; (at = strstr(at, "\ntfd:")); bytes += sizeof watch) {
        watch.fd = (int)strtol(at + strlen("\ntfd:"), &at, 10);
        watch.events = (uint32_t)strtoul(strchr(at, ':') + 1, &at, 16);
        watch.data = strtoull(strchr(at, ':') + 1, &at, 16);
        memcpy(listing->text + bytes, &watch, sizeof watch);
    }
    return add(listing, HF_EPOLL, descriptor, bytes);
}

bool hf_event_loops_add(struct hf_listing *listing, struct hf_descriptor_entry descriptor, const char *path)
{
    return (!strcmp(path, EVENTFD) ? add_eventfd
            : !strcmp(path, EPOLL) ? add_epoll
                                   : add_pipe_end)(listing, descriptor);
}

static int remake_pipe_end(const struct hf_entry *entry, int other)
{
    int access = entry->descriptor.flags & O_ACCMODE, ends[2];
    if (entry->descriptor.other != entry->descriptor.fd)
        return hf_open_again(other, access | O_NONBLOCK);
    if (pipe2(ends, O_NONBLOCK))
        return -1;
    fcntl(ends[1], F_SETPIPE_SZ, (int)entry->descriptor.size);
    int fd = write(ends[1], entry->text, entry->text_bytes) == entry->text_bytes
                 ? hf_open_again(ends[0], access | O_NONBLOCK)
                 : -1;
    close(ends[0]);
    close(ends[1]);
    return fd;
}

int hf_event_loops_remake(const struct hf_entry *entry, int other)
{
    if (entry->kind != HF_EVENTFD)
        return entry->kind == HF_EPOLL ? epoll_create1(0) : remake_pipe_end(entry, other);
    int fd = eventfd(0, entry->descriptor.other);
    if (fd >= 0)
        eventfd_write(fd, (eventfd_t)entry->descriptor.size);
    return fd;
}

void hf_epoll_watch_again(const struct hf_entry *entry)
{
    for (const struct watch *watch = (const void *)entry->text; (const char *)watch < entry->text + entry->text_bytes;
         watch++)
        epoll_ctl(entry->descriptor.fd, EPOLL_CTL_ADD, watch->fd,
                  &(struct epoll_event){watch->events, {.u64 = watch->data}});
}
