/* What Holdfast uses and glibc 2.28 lacks, which is the C library of RHEL 8. The build puts this before every file. */
#pragma once

#include <features.h>

#if !__GLIBC_PREREQ(2, 34)
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The newer system calls have the same number on every processor. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif

#if !__GLIBC_PREREQ(2, 30)
#define gettid() ((pid_t)syscall(SYS_gettid))
#define tgkill(process, thread, number) ((int)syscall(SYS_tgkill, process, thread, number))
#define getdents64(folder, bytes, size) syscall(SYS_getdents64, folder, bytes, size)

static inline int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                                         const struct timespec *until)
{
    struct timespec now, wall;
    clock_gettime(clock, &now);
    clock_gettime(CLOCK_REALTIME, &wall);
    long long ns =
        (wall.tv_sec + until->tv_sec - now.tv_sec) * 1000000000LL + wall.tv_nsec + until->tv_nsec - now.tv_nsec;
    return pthread_cond_timedwait(condition, mutex, &(struct timespec){ns / 1000000000, ns % 1000000000});
}
#endif

#if !__GLIBC_PREREQ(2, 32)
extern const char *const sys_sigabbrev[];
extern const char *const hf_error_texts[] __asm__("_sys_errlist");
#define sigabbrev_np(number) sys_sigabbrev[(number) < NSIG ? (number) : 0]
#define strerrordesc_np(error) ((error) <= EHWPOISON ? hf_error_texts[error] : "Unknown error")
#endif

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

/* Calls `act` for each open descriptor from `first` up. It allocates nothing, so it is safe after a fork. */
static inline int hf_each_descriptor_from(int first, int (*act)(void *data, int fd), void *data)
{
    _Alignas(struct dirent64) char bytes[1024];
    int problem = 0, folder = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_CLOEXEC);
    for (int fd = first; folder < 0 && fd < sysconf(_SC_OPEN_MAX); fd++)
        problem |= fcntl(fd, F_GETFD) >= 0 ? act(data, fd) : 0;
    for (ssize_t got; folder >= 0 && (got = getdents64(folder, bytes, sizeof bytes)) > 0;) {
        for (char *at = bytes; at < bytes + got; at += ((struct dirent64 *)(void *)at)->d_reclen) {
            const char *name = ((struct dirent64 *)(void *)at)->d_name;
            int fd = *name == '.' ? -1 : atoi(name);
            problem |= fd >= first && fd != folder ? act(data, fd) : 0;
        }
    }
    syscall(SYS_close, folder);
    return problem;
}

static inline int hf_close_now(__attribute__((unused)) void *data, int fd)
{
    return (int)syscall(SYS_close, fd);
}

static inline int hf_close_in_child(void *actions, int fd)
{
    return posix_spawn_file_actions_addclose(actions, fd);
}

#define closefrom(first) ((void)hf_each_descriptor_from(first, hf_close_now, NULL))
#define posix_spawn_file_actions_addclosefrom_np(actions, first) \
    hf_each_descriptor_from(first, hf_close_in_child, actions)
#endif
