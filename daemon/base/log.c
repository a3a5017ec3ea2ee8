/* A thread writes the log, so that the event loop never blocks on it. Setting O_NONBLOCK on standard error instead
 * would not work: the flag would affect other processes that share the stream, and regular files ignore it. */
#include "daemon/base/log.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/daemon.h"

enum {
    QUEUE_BYTES = 256 * HF_KIB,
    TEXT_BYTES = 1024,
    LINE_BYTES = TEXT_BYTES + 512,
    WRITER_STACK_BYTES = 256 * HF_KIB,
    FLUSH_LIMIT_NS = 500 * 1000 * 1000,
};

static enum hf_log_level highest_level = HF_LOG_WARNING;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
/* A double buffer: the writer thread writes out one half while new lines gather in the other. */
static struct half {
    char text[QUEUE_BYTES];
    size_t size, dropped_lines; /* `dropped_lines` counts the lines that did not fit after `text` */
} halves[2];
static size_t gathering;
static bool has_writer, is_writing;

bool hf_log_shows(enum hf_log_level level)
{
    return level <= highest_level;
}

void hf_log_set_level(enum hf_log_level level)
{
    highest_level = level;
}

static size_t count_lines(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += text[i] == '\n';
    return count;
}

static size_t make_line(char line[LINE_BYTES], const char *text)
{
    const Hf__Member *self = hf_daemon.self;
    return (size_t)snprintf(line, LINE_BYTES, "holdfastd%s%.300s: %s\n", self ? " on " : "", self ? self->name : "",
                            text);
}

/* Writes the text to standard error. Returns how many lines could not be written. */
static size_t write_lines(const char *text, size_t size)
{
    while (size) {
        /* Write whole lines, at most PIPE_BUF bytes at a time, so that other writers to the pipe cannot split a
         * line. */
        const char *last = size > PIPE_BUF ? memrchr(text, '\n', PIPE_BUF) : NULL;
        ssize_t written = write(STDERR_FILENO, text, last ? (size_t)(last + 1 - text) : size);
        if (written > 0) {
            text += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            break;
        }
    }
    return count_lines(text, size);
}

static void write_half(struct half *half)
{
    static size_t lost_lines;
    lost_lines += write_lines(half->text, half->size) + half->dropped_lines;
    half->size = half->dropped_lines = 0;
    if (!lost_lines)
        return;
    char text[TEXT_BYTES], line[LINE_BYTES];
    snprintf(text, sizeof text, "dropped %zu line%s of this log, which standard error did not take", lost_lines,
             lost_lines == 1 ? "" : "s");
    if (!write_lines(line, make_line(line, text)))
        lost_lines = 0;
}

static _Noreturn void *run_writer(HF_UNUSED void *argument)
{
    pthread_mutex_lock(&mutex);
    for (;;) {
        while (!halves[gathering].size && !halves[gathering].dropped_lines)
            pthread_cond_wait(&changed, &mutex);
        struct half *taken = &halves[gathering];
        gathering = !gathering;
        is_writing = true;
        pthread_mutex_unlock(&mutex);
        write_half(taken);
        pthread_mutex_lock(&mutex);
        is_writing = false;
        pthread_cond_broadcast(&changed);
    }
}

/* Starts the writer thread. This is put off until the first line is logged, so that a daemon that logs nothing needs no
 * thread. */
static bool start_writer(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    sigset_t all, before;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WRITER_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = !pthread_create(&thread, &attributes, run_writer, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

void hf_log_write(const char *text, size_t size)
{
    int cause = errno;
    pthread_mutex_lock(&mutex);
    struct half *half = &halves[gathering];
    if (half->dropped_lines || size > QUEUE_BYTES - half->size) {
        half->dropped_lines += count_lines(text, size);
    } else {
        memcpy(half->text + half->size, text, size);
        half->size += size;
    }
    has_writer = has_writer || start_writer();
    pthread_cond_broadcast(&changed);
    /* If no writer thread could be started, write from this thread: the line may explain which resource ran out. A
     * write of at most PIPE_BUF bytes to a ready descriptor blocks only if it goes to a hung file system. */
    if (!has_writer && half->size <= PIPE_BUF && hf_fd_is_ready(STDERR_FILENO, POLLOUT, 0))
        write_half(half);
    pthread_mutex_unlock(&mutex);
    errno = cause;
}

void hf_log_at(enum hf_log_level level, const char *format, ...)
{
    if (!hf_log_shows(level))
        return;
    char text[TEXT_BYTES], line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    hf_make_printable(text);
    hf_log_write(line, make_line(line, text));
}

__attribute__((destructor)) void hf_log_flush(void)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    long until_ns = until.tv_nsec + FLUSH_LIMIT_NS;
    until = (struct timespec){until.tv_sec + until_ns / 1000000000, until_ns % 1000000000};
    pthread_mutex_lock(&mutex);
    while (has_writer && (is_writing || halves[gathering].size) &&
           !pthread_cond_clockwait(&changed, &mutex, CLOCK_MONOTONIC, &until))
        continue;
    pthread_mutex_unlock(&mutex);
}
