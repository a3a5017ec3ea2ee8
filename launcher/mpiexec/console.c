#include "launcher/mpiexec/console.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/mpiexec/directories.h"
#include "proto/base/list.h"

enum { FOREGROUND_POLL_US = 200 * 1000 };

struct piece {
    struct hf_list link;
    int descriptor, problem;
    char *path; /* the file to append to, or NULL to write to `descriptor` */
    bool anew;
    void (*done)(void *data);
    void *data;
    size_t size;
    char *bytes; /* allocated right after this struct */
};

static struct hf_list waiting = HF_LIST_INIT(waiting), writing = HF_LIST_INIT(writing);
static void (*closed_listener)(void);
static int exit_status = -1, fixed_status;
static bool output_failed;

/* Whether to retry a failed read or write. After EAGAIN, this first waits until the descriptor is ready. EAGAIN can
 * occur because another process that shares the descriptor may have made it nonblocking. */
static bool should_retry(int descriptor, short event)
{
    return errno == EINTR || (errno == EAGAIN && (poll(&(struct pollfd){descriptor, event, 0}, 1, -1), true));
}

static int open_file(const struct piece *piece)
{
    if (piece->anew) {
        char *copy = hf_format("%s", piece->path);
        hf_directory_make(dirname(copy));
        free(copy);
    }
    return open(piece->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (piece->anew ? O_TRUNC : 0), 0666);
}

static void write_pieces(HF_UNUSED uv_work_t *work)
{
    HF_LIST_EACH (piece, &writing, struct piece, link) {
        int fd = piece->path ? open_file(piece) : piece->descriptor;
        piece->problem = fd < 0 ? errno : 0;
        for (size_t at = 0; at < piece->size && !piece->problem;) {
            ssize_t written = write(fd, piece->bytes + at, piece->size - at);
            if (written >= 0)
                at += (size_t)written;
            else if (!should_retry(fd, POLLOUT))
                piece->problem = errno;
        }
        if (piece->path && fd >= 0 && close(fd))
            piece->problem = errno;
    }
}

static void note_failure(const struct piece *piece)
{
    static uint64_t closed_told;
    output_failed = true;
    if (piece->path)
        hf_console_say("cannot write %s: %s", piece->path, strerror(piece->problem));
    else if (piece->problem != EPIPE)
        hf_console_say("cannot write the job's output: %s", strerror(piece->problem));
    else if (closed_listener && !closed_told++)
        closed_listener();
}

static void start_writing(void);

static void on_written(HF_UNUSED uv_work_t *work, HF_UNUSED int status)
{
    struct hf_list written;
    hf_list_move(&written, &writing);
    HF_LIST_EACH (piece, &written, struct piece, link) {
        if (piece->problem && piece->descriptor != STDERR_FILENO && (!output_failed || piece->problem == EPIPE))
            note_failure(piece);
        if (piece->done)
            piece->done(piece->data);
        free(piece->path);
        free(piece);
    }
    start_writing();
}

static void start_writing(void)
{
    static uv_work_t work;
    if (!hf_list_empty(&writing))
        return;
    if (!hf_list_empty(&waiting)) {
        hf_list_move(&writing, &waiting);
        uv_queue_work(uv_default_loop(), &work, write_pieces, on_written);
    } else if (exit_status >= 0) {
        /* Use _exit, because exit() would wait for the thread that is reading standard input. */
        _exit(exit_status || !output_failed ? exit_status : 1);
    }
}

static void enqueue(const struct piece *header, const void *bytes)
{
    struct piece *piece = hf_reallocate(NULL, sizeof *piece + header->size, 1);
    *piece = *header;
    piece->bytes = (char *)(piece + 1);
    if (header->size)
        memcpy(piece->bytes, bytes, header->size);
    hf_list_append(&waiting, &piece->link);
    start_writing();
}

void hf_console_write(int descriptor, const void *bytes, size_t size, void (*done)(void *data), void *data)
{
    enqueue(&(struct piece){.descriptor = descriptor, .done = done, .data = data, .size = size}, bytes);
}

void hf_console_write_file(const char *path, bool anew, const void *bytes, size_t size)
{
    enqueue(&(struct piece){.path = hf_format("%s", path), .anew = anew, .size = size}, bytes);
}

void hf_console_say(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    hf_make_printable(text);
    char *line = hf_format("mpiexec: %s\n", text);
    hf_console_write(STDERR_FILENO, line, strlen(line), NULL, NULL);
    free(line);
}

void hf_console_on_closed(void (*on_closed)(void))
{
    closed_listener = on_closed;
}

static struct {
    uv_work_t work;
    void (*listener)(const void *bytes, size_t size, int problem);
    _Atomic bool was_stopped;
    ssize_t size;
    int problem;
    char bytes[HF_INPUT_PIECE_BYTES];
} input;

/* Whether a read of the terminal failed only because mpiexec is in the background: after Ctrl-Z and `bg`, reads give
 * EIO until `fg`. Sleeps briefly before returning true, so that the caller's retries do not spin. */
static bool awaits_foreground(void)
{
    return errno == EIO && input.was_stopped && tcgetpgrp(STDIN_FILENO) > 0 && tcgetpgrp(STDIN_FILENO) != getpgrp() &&
           (usleep(FOREGROUND_POLL_US), true);
}

void hf_console_stop(void)
{
    input.was_stopped = true;
    raise(SIGSTOP);
}

static void read_input(HF_UNUSED uv_work_t *work)
{
    do
        input.size = read(STDIN_FILENO, input.bytes, sizeof input.bytes);
    while (input.size < 0 && (should_retry(STDIN_FILENO, POLLIN) || awaits_foreground()));
    input.problem = input.size < 0 ? errno : 0;
}

static void on_input(HF_UNUSED uv_work_t *work, HF_UNUSED int status)
{
    void (*listener)(const void *bytes, size_t size, int problem) = input.listener;
    input.listener = NULL;
    listener(input.bytes, (size_t)HF_MAX(input.size, 0), input.problem);
}

void hf_console_read(void (*on_read)(const void *bytes, size_t size, int problem))
{
    if (input.listener)
        return;
    input.listener = on_read;
    uv_queue_work(uv_default_loop(), &input.work, read_input, on_input);
}

bool hf_console_fix_status(int status)
{
    fixed_status = exit_status < 0 ? status : 0;
    return exit_status < 0;
}

void hf_console_exit(int status)
{
    exit_status = fixed_status ? fixed_status : status;
    start_writing();
}
