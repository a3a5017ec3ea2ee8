/* Faulting in fresh memory costs several times as much as the copy, so a window keeps its large memfds and reuses them.
 *
 * That is safe only when no daemon, disk writer or reading rank still has the old version open. So they are given a
 * second open file description, which holds a shared flock. The kernel drops that lock when its last descriptor is
 * closed, even by a crash. */
#include "libmpi/checkpoint/part.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/base/descriptors.h"
#include "proto/layout/checkpoint_format.h"

/* The daemon closes a superseded version's memfd on another thread, so a checkpoint that follows at once waits up to
 * CLOSE_PATIENCE_US to reuse it. */
enum { SMALLEST_KEPT_BYTES = HF_MIB, CLOSE_PATIENCE_US = 1000, CLOSE_POLL_US = 100, MOST_KEPT = 8 };

struct kept_file {
    int fd;
    size_t size;
    char *memory; /* NULL until mapped; PROT_NONE between checkpoints, against stray pointers */
};

struct kept_files {
    struct hf_comm_part part;
    struct kept_file files[MOST_KEPT];
    size_t count;
};

static void discard(struct kept_files *kept, size_t index)
{
    struct kept_file *file = &kept->files[index];
    if (file->memory)
        munmap(file->memory, file->size);
    close(file->fd);
    *file = kept->files[--kept->count];
}

static void release(struct hf_comm_part *part)
{
    struct kept_files *kept = HF_CONTAINER(part, struct kept_files, part);
    while (kept->count)
        discard(kept, 0);
    free(kept);
}

static struct kept_files *kept_by(const struct hf_win *win)
{
    struct hf_comm_part **part = &win->comm->parts[HF_PART_CHECKPOINT];
    if (!*part) {
        *part = hf_allocate(sizeof(struct kept_files));
        (*part)->release = release;
    }
    return HF_CONTAINER(*part, struct kept_files, part);
}

static bool is_in_use(const struct kept_file *file)
{
    return flock(file->fd, LOCK_EX | LOCK_NB) || flock(file->fd, LOCK_UN);
}

/* Reopens `fd` with a shared lock. Returns -1 on failure, as where /proc is not mounted. */
static int lend(int fd)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d", fd);
    int lent = HF_OWN_FD(open(path, O_RDONLY | O_CLOEXEC));
    if (lent < 0 || !flock(lent, LOCK_SH | LOCK_NB))
        return lent;
    close(lent);
    return -1;
}

static bool protect(struct kept_file *file, int protection)
{
    if (file->memory)
        return !mprotect(file->memory, file->size, protection);
    char *memory = mmap(NULL, file->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file->fd, 0);
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, file->size, MADV_DONTFORK);
    madvise(memory, file->size, MADV_DONTDUMP);
    file->memory = memory;
    return protect(file, protection);
}

/* Moves an unused memfd of this size to `files[0]`, and returns whether there was one. Frees the other unused ones. */
static bool find_idle(struct kept_files *kept, size_t size)
{
    bool found = false;
    for (size_t i = 0; i < kept->count;) {
        struct kept_file file = kept->files[i];
        if (is_in_use(&file)) {
            i++;
        } else if (found || file.size != size) {
            discard(kept, i);
        } else {
            kept->files[i++] = kept->files[0];
            kept->files[0] = file;
            found = true;
        }
    }
    return found;
}

/* Copies the part into a reused memfd. Returns a descriptor for the daemon, or -1 if a new memfd is needed. */
static int refill(struct kept_files *kept, const struct iovec *pieces, size_t count, size_t size)
{
    for (int waited_us = 0; !find_idle(kept, size); waited_us += CLOSE_POLL_US) {
        if (kept->count < 2 || waited_us >= CLOSE_PATIENCE_US)
            return -1;
        usleep(CLOSE_POLL_US);
    }
    struct kept_file *file = &kept->files[0];
    int lent = -1;
    if (protect(file, PROT_READ | PROT_WRITE)) {
        for (size_t i = 0, at = 0; i < count; at += pieces[i++].iov_len)
            hf_copy(file->memory + at, pieces[i].iov_base, pieces[i].iov_len);
        lent = protect(file, PROT_NONE) ? lend(file->fd) : -1;
    }
    if (lent < 0)
        discard(kept, 0);
    return lent;
}

/* Copies the part into a new memfd. It uses write(), which reports a lack of memory, unlike a store through mmap. */
static int fill_fresh(struct kept_files *kept, const struct iovec *pieces, size_t count, size_t size, int *fd)
{
    bool good = (*fd = HF_OWN_FD(hf_part_file_new(size))) >= 0;
    for (size_t i = 0; good && i < count; i++)
        good = hf_write_all(*fd, pieces[i].iov_base, pieces[i].iov_len);
    if (!good)
        return hf_fail(errno == EFAULT ? MPI_ERR_BUFFER : MPI_ERR_NO_MEM, "cannot copy %zu bytes: %m", size);
    int lent = size >= SMALLEST_KEPT_BYTES && kept->count < MOST_KEPT ? lend(*fd) : -1;
    if (lent >= 0) {
        kept->files[kept->count++] = (struct kept_file){*fd, size, NULL};
        *fd = lent;
    }
    /* After a second checkpoint more are likely, so map the files now, in a call that is slow anyway. */
    for (size_t i = 0; kept->count > 1 && i < kept->count; i++)
        protect(&kept->files[i], PROT_NONE);
    return MPI_SUCCESS;
}

int hf_part_make(const struct hf_win *win, int *fd, uint64_t *bytes)
{
    size_t count;
    const struct hf_region *regions = hf_win_regions(win, &count);
    uint64_t *shape = hf_reallocate(NULL, count + 1, sizeof *shape);
    struct iovec *pieces = hf_reallocate(NULL, count + 1, sizeof *pieces);
    shape[0] = count;
    pieces[0] = (struct iovec){shape, (count + 1) * sizeof *shape};
    *bytes = 0;
    for (size_t i = 0; i < count; i++) {
        *bytes += shape[i + 1] = regions[i].size;
        pieces[i + 1] = (struct iovec){regions[i].base, regions[i].size};
    }
    struct kept_files *kept = kept_by(win);
    size_t size = pieces[0].iov_len + *bytes;
    *fd = refill(kept, pieces, count + 1, size);
    int error = *fd < 0 ? fill_fresh(kept, pieces, count + 1, size, fd) : MPI_SUCCESS;
    free(shape);
    free(pieces);
    return error;
}
