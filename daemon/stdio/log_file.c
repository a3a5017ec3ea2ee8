#include "daemon/stdio/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MARK_NAME "user.holdfast.output"

enum { MARK_VERSION = 1 };

/* Opens the output file for appending. Refuses a file in /proc, since through /proc/self the user's path could reach
 * the daemon's memory and descriptors. */
static int open_file(struct hf_log_file *file)
{
    int fd = open(file->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0600);
    struct statfs system;
    if (fd >= 0 && !fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC) {
        close(fd);
        errno = EPERM;
        return -1;
    }
    /* Ignore a failure to truncate: the file may be /dev/null. */
    if (fd >= 0 && file->anew)
        (void)!ftruncate(fd, 0);
    file->anew &= fd < 0;
    return fd;
}

static size_t size_of(const struct hf_log_mark *mark)
{
    return offsetof(struct hf_log_mark, sources) + mark->count * sizeof *mark->sources;
}

/* Reads the file's mark, an extended attribute that says which output the file holds (log_file.h). Returns whether
 * there is a valid mark for this job. */
static bool read_mark(int fd, uint64_t job, struct hf_log_mark *mark)
{
    ssize_t got = fgetxattr(fd, MARK_NAME, mark, sizeof *mark);
    return got >= (ssize_t)offsetof(struct hf_log_mark, sources) && mark->version == MARK_VERSION && mark->job == job &&
           mark->count <= HF_LOG_MARK_SOURCES && got == (ssize_t)size_of(mark);
}

static void write_mark(int fd, struct hf_log_mark *mark, size_t bytes)
{
    mark->version = MARK_VERSION;
    mark->start = (uint64_t)HF_MAX(lseek(fd, 0, SEEK_END), 0);
    mark->end = mark->start + bytes;
    if (mark->count > HF_LOG_MARK_SOURCES || fsetxattr(fd, MARK_NAME, mark, size_of(mark), 0))
        fremovexattr(fd, MARK_NAME);
}

/* Opens the file, and reads into `found` its mark, which says what output the file holds. `found` is empty if there is
 * no mark. Returns the fd, or -1 with errno, which is ECANCELED if a later writer has taken over. */
static int open_as_writer(struct hf_log_file *file, struct hf_log_mark *found)
{
    int fd = open_file(file);
    if (fd < 0 || !read_mark(fd, file->mark.job, found))
        found->generation = found->start = found->end = found->count = 0;
    if (found->generation <= file->mark.generation)
        return fd;
    close(fd);
    errno = ECANCELED;
    return -1;
}

int hf_log_file_resume(struct hf_log_file *file)
{
    struct hf_log_mark found;
    int fd = open_as_writer(file, &found);
    if (fd < 0)
        return errno;
    uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END);
    file->mark.count = found.count;
    for (size_t i = 0; i < found.count; i++) {
        uint64_t reached = size < found.end ? found.sources[i].before : found.sources[i].after;
        file->mark.sources[i] = (struct hf_log_progress){found.sources[i].source, reached, reached};
    }
    if (found.start < size && size < found.end)
        (void)!ftruncate(fd, (off_t)found.start);
    write_mark(fd, &file->mark, 0);
    close(fd);
    return 0;
}

int hf_log_file_append(struct hf_log_file *file, struct hf_buffer *text)
{
    /* Reopen the file for each write: closing is what sends the data to an NFS server, and reports its errors. */
    struct hf_log_mark found;
    int fd = open_as_writer(file, &found);
    if (fd < 0)
        return errno;
    write_mark(fd, &file->mark, text->size);
    int problem = file->mark.end > file->size_limit ? EFBIG : 0;
    while (!problem && text->size) {
        ssize_t written = write(fd, hf_buffer_data(text), text->size);
        if (written > 0)
            hf_buffer_consume(text, (size_t)written);
        else
            problem = written ? errno : EIO;
    }
    return close(fd) && !problem ? errno : problem;
}
