/* Wrappers of the libc calls that change files. Each records in the undo log what its call is about to change. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "launcher/undo/library.h"
#include "launcher/undo/log.h"

/* The body of a wrapper: evaluates `log`, makes `call`, and returns the call's result. A snapshot waits for both to
 * finish. If `log` yields false, the call changes no logged file and may block for ever, as on a pipe, so a snapshot
 * does not wait for it. */
#define LOGGED(log, call)               \
    int saved_errno = errno;            \
    bool has_begun = hf_change_begin(); \
    if (has_begun && !(log)) {          \
        hf_change_end(true);            \
        has_begun = false;              \
    }                                   \
    errno = saved_errno;                \
    __auto_type result = call;          \
    hf_change_end(has_begun);           \
    return result

/* Like LOGGED, but makes `call` first, and then evaluates `log` if `condition` holds. `condition` and `log` may use the
 * call's result, which is named `made`. */
#define LOGGED_AFTER(call, condition, log) \
    bool has_begun = hf_change_begin();    \
    __auto_type made = call;               \
    int saved_errno = errno;               \
    if (has_begun && (condition))          \
        log;                               \
    errno = saved_errno;                   \
    hf_change_end(has_begun);              \
    return made

#define NAMED(folder, path, change) (hf_log_path(folder, path, false, change), true)

static bool log_open(int folder, const char *path, int flags)
{
    if (!(flags & (O_ACCMODE | O_CREAT | O_TRUNC)) || flags & O_PATH || (flags & O_TMPFILE) == O_TMPFILE)
        return false;
    return hf_log_path(folder, path, !(flags & O_NOFOLLOW), flags & O_TRUNC ? HF_DESTROYS : HF_MAY_CREATE);
}

#define READ_MODE(flags)                                                                          \
    va_list rest;                                                                                 \
    va_start(rest, flags);                                                                        \
    mode_t mode = (flags)&O_CREAT || ((flags)&O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0; \
    va_end(rest)

HF_WRAP(int, openat, int folder, const char *path, int flags, ...)
{
    READ_MODE(flags);
    LOGGED(log_open(folder, path, flags), REAL(openat)(folder, path, flags, mode));
}

HF_WRAP(int, open, const char *path, int flags, ...)
{
    READ_MODE(flags);
    LOGGED(log_open(AT_FDCWD, path, flags), REAL(open)(path, flags, mode));
}

HF_WRAP(int, creat, const char *path, mode_t mode)
{
    LOGGED(log_open(AT_FDCWD, path, O_WRONLY | O_TRUNC), REAL(creat)(path, mode));
}

HF_WRAP(int, __open_2, const char *path, int flags)
{
    LOGGED(log_open(AT_FDCWD, path, flags), REAL(__open_2)(path, flags));
}

HF_WRAP(int, __openat_2, int folder, const char *path, int flags)
{
    LOGGED(log_open(folder, path, flags), REAL(__openat_2)(folder, path, flags));
}

static bool log_shared_memory(const char *name, int flags)
{
    char path[sizeof "/dev/shm/" + NAME_MAX];
    snprintf(path, sizeof path, "/dev/shm/%s", name + strspn(name, "/"));
    return log_open(AT_FDCWD, path, flags);
}

HF_WRAP(int, shm_open, const char *name, int flags, mode_t mode)
{
    LOGGED(log_shared_memory(name, flags), REAL(shm_open)(name, flags, mode));
}

HF_WRAP(int, shm_unlink, const char *name)
{
    LOGGED(log_shared_memory(name, O_TRUNC), REAL(shm_unlink)(name));
}

static bool log_fopen(const char *path, const char *mode)
{
    bool writes = *mode != 'r' || strchr(mode, '+');
    return writes && path && hf_log_path(AT_FDCWD, path, true, *mode == 'a' ? HF_MAY_CREATE : HF_DESTROYS);
}

HF_WRAP(FILE *, fopen, const char *path, const char *mode)
{
    LOGGED(log_fopen(path, mode), REAL(fopen)(path, mode));
}

HF_WRAP(FILE *, freopen, const char *path, const char *mode, FILE *stream)
{
    LOGGED(path ? log_fopen(path, mode) : hf_log_write(fileno(stream), 0, HF_TO_THE_END),
           REAL(freopen)(path, mode, stream));
}

HF_WRAP(FILE *, fdopen, int fd, const char *mode)
{
    LOGGED_AFTER(REAL(fdopen)(fd, mode), made, hf_log_stream(fd));
}

/* Logs what the stream may overwrite from its new position on, since stdio's own writes cannot be intercepted. */
static void log_seek(FILE *stream)
{
    if (fileno(stream) >= 0)
        hf_log_stream(fileno(stream));
}

HF_WRAP(int, fseek, FILE *stream, long offset, int whence)
{
    LOGGED_AFTER(REAL(fseek)(stream, offset, whence), !made, log_seek(stream));
}

HF_WRAP(int, fsetpos, FILE *stream, const fpos_t *position)
{
    LOGGED_AFTER(REAL(fsetpos)(stream, position), !made, log_seek(stream));
}

HF_WRAP(void, rewind, FILE *stream)
{
    wrapped_fseek(stream, 0, SEEK_SET);
    clearerr(stream);
}

/* dup2 can redirect stdout or stderr to a file. Log that file now, since stdio's own writes cannot be intercepted. */
HF_WRAP(int, dup2, int fd, int copy)
{
    LOGGED_AFTER(REAL(dup2)(fd, copy), made == 1 || made == 2, hf_log_stream(made));
}

HF_WRAP(ssize_t, write, int fd, const void *bytes, size_t size)
{
    LOGGED(hf_log_write(fd, HF_AT_POSITION, size), REAL(write)(fd, bytes, size));
}

HF_WRAP(ssize_t, pwrite, int fd, const void *bytes, size_t size, off_t offset)
{
    LOGGED(hf_log_write(fd, offset, size), REAL(pwrite)(fd, bytes, size, offset));
}

static uint64_t total_of(const struct iovec *parts, int count)
{
    uint64_t size = 0;
    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;
    return size;
}

HF_WRAP(ssize_t, writev, int fd, const struct iovec *parts, int count)
{
    LOGGED(hf_log_write(fd, HF_AT_POSITION, total_of(parts, count)), REAL(writev)(fd, parts, count));
}

HF_WRAP(ssize_t, pwritev, int fd, const struct iovec *parts, int count, off_t offset)
{
    LOGGED(hf_log_write(fd, offset, total_of(parts, count)), REAL(pwritev)(fd, parts, count, offset));
}

HF_WRAP(ssize_t, pwritev2, int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
    LOGGED(hf_log_write(fd, offset, total_of(parts, count)), REAL(pwritev2)(fd, parts, count, offset, flags));
}

HF_WRAP(ssize_t, sendfile, int to, int from, off_t *offset, size_t size)
{
    LOGGED(hf_log_write(to, HF_AT_POSITION, size), REAL(sendfile)(to, from, offset, size));
}

HF_WRAP(ssize_t, copy_file_range, int from, off_t *from_offset, int to, off_t *offset, size_t size, unsigned flags)
{
    LOGGED(hf_log_write(to, offset ? *offset : HF_AT_POSITION, size),
           REAL(copy_file_range)(from, from_offset, to, offset, size, flags));
}

HF_WRAP(int, ftruncate, int fd, off_t size)
{
    LOGGED(hf_log_write(fd, size, HF_TO_THE_END), REAL(ftruncate)(fd, size));
}

HF_WRAP(int, truncate, const char *path, off_t size)
{
    LOGGED(hf_log_path(AT_FDCWD, path, true, HF_DESTROYS), REAL(truncate)(path, size));
}

HF_WRAP(int, fallocate, int fd, int mode, off_t offset, off_t size)
{
    LOGGED(hf_log_write(fd, offset, mode & ~FALLOC_FL_KEEP_SIZE ? HF_TO_THE_END : 0),
           REAL(fallocate)(fd, mode, offset, size));
}

/* Logs the mapped range of a file if the mapping is shared and may be written. Later snapshots need not log it again,
 * since none is taken while a file is mapped for writing. */
static bool log_mapping(int protection, int flags, int fd, off_t offset, size_t size)
{
    return flags & MAP_SHARED && !(flags & MAP_ANONYMOUS) &&
           (protection & PROT_WRITE || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR) && hf_log_write(fd, offset, size);
}

HF_WRAP(void *, mmap, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    /* Make the system call directly for anonymous memory. A replacement for malloc may ask for it before libc is ready,
     * or from within the dlsym that looks up libc's mmap. */
    if (flags & MAP_ANONYMOUS)
        return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
    LOGGED(log_mapping(protection, flags, fd, offset, size), REAL(mmap)(address, size, protection, flags, fd, offset));
}

HF_WRAP(int, renameat2, int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    LOGGED((hf_log_rename(from_folder, from, to_folder, to),
            flags & RENAME_EXCHANGE ? hf_log_rename(to_folder, to, from_folder, from) : (void)0, true),
           REAL(renameat2)(from_folder, from, to_folder, to, flags));
}

HF_WRAP(int, renameat, int from_folder, const char *from, int to_folder, const char *to)
{
    return wrapped_renameat2(from_folder, from, to_folder, to, 0);
}

HF_WRAP(int, rename, const char *from, const char *to)
{
    return wrapped_renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

HF_WRAP(int, unlinkat, int folder, const char *path, int flags)
{
    LOGGED(NAMED(folder, path, HF_DESTROYS), REAL(unlinkat)(folder, path, flags));
}

HF_WRAP(int, unlink, const char *path)
{
    return wrapped_unlinkat(AT_FDCWD, path, 0);
}

HF_WRAP(int, rmdir, const char *path)
{
    return wrapped_unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

HF_WRAP(int, remove, const char *path)
{
    LOGGED(NAMED(AT_FDCWD, path, HF_DESTROYS), REAL(remove)(path));
}

HF_WRAP(int, mkdirat, int folder, const char *path, mode_t mode)
{
    LOGGED(NAMED(folder, path, HF_MAY_CREATE), REAL(mkdirat)(folder, path, mode));
}

HF_WRAP(int, mkdir, const char *path, mode_t mode)
{
    return wrapped_mkdirat(AT_FDCWD, path, mode);
}

HF_WRAP(int, mkfifo, const char *path, mode_t mode)
{
    LOGGED(NAMED(AT_FDCWD, path, HF_MAY_CREATE), REAL(mkfifo)(path, mode));
}

HF_WRAP(int, linkat, int from_folder, const char *from, int folder, const char *path, int flags)
{
    LOGGED(NAMED(folder, path, HF_MAY_CREATE), REAL(linkat)(from_folder, from, folder, path, flags));
}

HF_WRAP(int, link, const char *from, const char *path)
{
    return wrapped_linkat(AT_FDCWD, from, AT_FDCWD, path, 0);
}

HF_WRAP(int, symlinkat, const char *target, int folder, const char *path)
{
    LOGGED(NAMED(folder, path, HF_MAY_CREATE), REAL(symlinkat)(target, folder, path));
}

HF_WRAP(int, symlink, const char *target, const char *path)
{
    return wrapped_symlinkat(target, AT_FDCWD, path);
}

HF_WRAP(int, mkostemps, char *path, int suffix_length, int flags)
{
    LOGGED_AFTER(REAL(mkostemps)(path, suffix_length, flags), made >= 0,
                 hf_log_path(AT_FDCWD, path, false, HF_WAS_CREATED));
}

HF_WRAP(int, mkostemp, char *path, int flags)
{
    return wrapped_mkostemps(path, 0, flags);
}

HF_WRAP(int, mkstemps, char *path, int suffix_length)
{
    return wrapped_mkostemps(path, suffix_length, 0);
}

HF_WRAP(int, mkstemp, char *path)
{
    return wrapped_mkostemps(path, 0, 0);
}

HF_WRAP(char *, mkdtemp, char *path)
{
    LOGGED_AFTER(REAL(mkdtemp)(path), made, hf_log_path(AT_FDCWD, path, false, HF_WAS_CREATED));
}

/* On a 64-bit machine, the second name in each pair is the same call as the first, so one wrapper serves both. */
HF_ALSO(open, open64);
HF_ALSO(openat, openat64);
HF_ALSO(creat, creat64);
HF_ALSO(__open_2, __open64_2);
HF_ALSO(__openat_2, __openat64_2);
HF_ALSO(fopen, fopen64);
HF_ALSO(freopen, freopen64);
HF_ALSO(fseek, fseeko);
HF_ALSO(fseek, fseeko64);
HF_ALSO(fsetpos, fsetpos64);
HF_ALSO(pwrite, pwrite64);
HF_ALSO(pwritev, pwritev64);
HF_ALSO(pwritev2, pwritev64v2);
HF_ALSO(sendfile, sendfile64);
HF_ALSO(ftruncate, ftruncate64);
HF_ALSO(truncate, truncate64);
HF_ALSO(fallocate, fallocate64);
HF_ALSO(mmap, mmap64);
HF_ALSO(mkostemps, mkostemps64);
HF_ALSO(mkostemp, mkostemp64);
HF_ALSO(mkstemps, mkstemps64);
HF_ALSO(mkstemp, mkstemp64);
