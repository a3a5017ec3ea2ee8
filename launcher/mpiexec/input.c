#include "launcher/mpiexec/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/mpiexec/console.h"
#include "proto/cli/usage.h"
#include "proto/wire/input.h"
#include "proto/wire/message.h"
#include "proto/wire/policy.h"

static void (*send_piece)(Hf__Input *piece);
static void (*fail_job)(void);
static bool may_restart, has_ended, is_sent;
static uint64_t read_bytes, wanted;
static struct hf_buffer last_piece;

/* These let the input be sent again after the job restarts. `original` and `start` are standard input's fstat result
 * and initial offset. `copy` is a temporary file that keeps the input, unless the input is a regular file. */
static struct stat original;
static off_t start;
static int copy = -1, copy_problem;

static void note_position(void)
{
    if (fstat(STDIN_FILENO, &original) || (start = lseek(STDIN_FILENO, 0, SEEK_CUR)) < 0)
        original.st_mode &= S_ISREG(original.st_mode) ? 0 : S_IFMT;
}

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static void add_to_copy(const void *bytes, size_t size)
{
    if (!may_restart || S_ISREG(original.st_mode) || copy_problem)
        return;
    if (copy < 0) {
        char *path = hf_format("%s/holdfast-input-XXXXXX", temporary_folder());
        if ((copy = mkostemp(path, O_CLOEXEC)) >= 0)
            unlink(path);
        free(path);
    }
    if (copy >= 0 && hf_file_may_reach(read_bytes + size) &&
        (errno = ENOSPC, write(copy, bytes, size) == (ssize_t)size))
        return;
    /* The input could not be copied. Report that later, and only if a restart needs the copy. */
    copy_problem = errno;
    close(copy);
}

static bool has_changed(void)
{
    struct stat now;
    return fstat(STDIN_FILENO, &now) || now.st_size != original.st_size ||
           memcmp(&now.st_mtim, &original.st_mtim, sizeof now.st_mtim);
}

static void send_at_wanted(const void *bytes, size_t size)
{
    is_sent = true;
    send_piece(HF_MESSAGE(Input, input, .data = {size, (uint8_t *)bytes}, .position_case = HF__INPUT__POSITION_OFFSET,
                          .offset = wanted));
}

static void send_earlier_piece(void)
{
    static char bytes[HF_INPUT_PIECE_BYTES];
    size_t size = HF_MIN(sizeof bytes, read_bytes - wanted);
    ssize_t got = 0;
    if (S_ISREG(original.st_mode) && has_changed())
        hf_console_say("cannot give the job its standard input again, because the file has changed");
    else if (copy_problem)
        hf_console_say(
            "cannot give the job its standard input again, because it could not be kept in %s (see TMPDIR): %s",
            temporary_folder(), strerror(copy_problem));
    else if ((got = copy < 0 ? pread(STDIN_FILENO, bytes, size, start + (off_t)wanted)
                             : pread(copy, bytes, size, (off_t)wanted)) <= 0)
        hf_console_say("cannot read the standard input again: %s", got ? strerror(errno) : "it has become shorter");
    if (got > 0)
        send_at_wanted(bytes, (size_t)got);
    else
        fail_job();
}

static void on_read(const void *bytes, size_t size, int problem);

static void send_wanted(void)
{
    if (wanted < read_bytes - last_piece.size)
        send_earlier_piece();
    else if (wanted < read_bytes)
        send_at_wanted(hf_buffer_data(&last_piece) + last_piece.size - (read_bytes - wanted), read_bytes - wanted);
    else if (has_ended)
        send_at_wanted(NULL, 0);
    else
        hf_console_read(on_read);
}

static void on_read(const void *bytes, size_t size, int problem)
{
    /* Fail the job if a regular file cannot be read. An error on any other kind of input counts as EOF, and so does
     * EBADF, which nohup causes. */
    if (problem && problem != EBADF && S_ISREG(original.st_mode)) {
        hf_console_say("cannot read the standard input: %s", strerror(problem));
        fail_job();
        return;
    }
    has_ended = !size;
    if (size) {
        add_to_copy(bytes, size);
        hf_buffer_consume(&last_piece, last_piece.size);
        hf_buffer_append(&last_piece, bytes, size);
        read_bytes += size;
    }
    if (!is_sent)
        send_wanted();
}

void hf_input_start(const Hf__JobSpec *spec, void (*send)(Hf__Input *piece), void (*fail)(void))
{
    if (spec->input_is_whole)
        return;
    may_restart = hf_spec_keeps_input(spec);
    send_piece = send;
    fail_job = fail;
    note_position();
    send_wanted();
}

void hf_input_on_taken(uint64_t next_offset)
{
    /* Ignore a request for the piece that has just been sent. Each piece draws a request for the next, so answering a
     * duplicate would send every later piece twice. */
    if (!send_piece || (next_offset == wanted && is_sent) || next_offset > read_bytes)
        return;
    wanted = next_offset;
    is_sent = false;
    send_wanted();
}

void hf_input_resume(void)
{
    if (!send_piece)
        return;
    is_sent = false;
    send_piece(HF_MESSAGE(Input, input, .position_case = HF__INPUT__POSITION_QUESTION, .question = true));
}

/* Reads from the pipe on standard input without consuming anything. Returns as read(2) does. */
static ssize_t peek_at_pipe(void *bytes, size_t size)
{
    int ends[2], waiting = 0;
    if (!ioctl(STDIN_FILENO, FIONREAD, &waiting) && !waiting)
        return 0;
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
        return -1;
    ssize_t got = fcntl(ends[1], F_SETPIPE_SZ, fcntl(STDIN_FILENO, F_GETPIPE_SZ)) < 0 ||
                          tee(STDIN_FILENO, ends[1], size, SPLICE_F_NONBLOCK) < 0
                      ? -1
                      : read(ends[0], bytes, size);
    close(ends[0]);
    close(ends[1]);
    return got;
}

void hf_input_take_along(Hf__JobSpec *spec)
{
    note_position();
    if (spec->input_is_whole || (!S_ISREG(original.st_mode) && !S_ISFIFO(original.st_mode)))
        return;
    /* Take input from a pipe only if its writer has closed it, since otherwise a read could wait for ever. Even then,
     * only peek: a read would consume lines that may be meant for a script that runs mpiexec in a loop. */
    if (S_ISFIFO(original.st_mode) && !hf_fd_is_ready(STDIN_FILENO, 0, HF_PIPE_PATIENCE_MS)) {
        spec->input_is_missing = true;
        return;
    }
    size_t room = HF_KEPT_INPUT_BYTES + 1;
    spec->input.data = hf_reallocate(NULL, room, 1);
    ssize_t size = S_ISREG(original.st_mode) ? pread(STDIN_FILENO, spec->input.data, room, start)
                                             : peek_at_pipe(spec->input.data, room);
    if (size < 0 && errno != EBADF)
        hf_usage_error("cannot read the standard input: %s", strerror(errno));
    if (size > HF_KEPT_INPUT_BYTES)
        hf_usage_error("a detached job's standard input has at most %d MiB; let the program open the file",
                       HF_KEPT_INPUT_BYTES / HF_MIB);
    spec->input.len = (size_t)HF_MAX(size, 0);
}
