#include "launcher/mpiexec/checkpoint_inputs.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/mpiexec/input.h"
#include "proto/layout/checkpoint.h"
#include "proto/layout/checksum.h"
#include "proto/wire/message.h"
#include "provenance.pb-c.h"

/* The most files to checksum, and the bytes to read at each end of a file. These limits keep the job's start fast. */
enum { MOST_INPUTS = 32, END_BYTES = 16 * HF_MIB };

static void add_input(Hf__Provenance *provenance, Hf__InputFile input)
{
    *HF_APPEND(provenance->inputs, provenance->n_inputs) = hf_message_copy(&input);
}

/* Records an input file in `provenance`: its size, and a checksum of its first and last END_BYTES. Data before offset
 * `start` is left out. */
static void add_file(Hf__Provenance *provenance, uint32_t argument, char *path, int fd, off_t start)
{
    struct stat file;
    uint64_t ends[2];
    if (fstat(fd, &file))
        return;
    uint64_t size = (uint64_t)HF_MAX(file.st_size - start, 0);
    uint64_t head = HF_MIN(size, END_BYTES), tail = HF_MIN(size - head, END_BYTES);
    if (hf_checksum_file(fd, start, head, &ends[0]) && hf_checksum_file(fd, file.st_size - (off_t)tail, tail, &ends[1]))
        add_input(provenance, *HF_MESSAGE(InputFile, input_file, .argument = argument, .path = path, .size = size,
                                          .checksum = size ? hf_checksum(ends, sizeof ends) : 0,
                                          .modified_ns = hf_modified_ns(&file)));
}

/* Records a checksum of the data in the pipe on standard input, without consuming the data. The writer must have closed
 * the pipe, as a shell does for a here-document. Otherwise more data could follow, so nothing is recorded. */
static void add_pipe(Hf__Provenance *provenance)
{
    int copy[2], capacity = fcntl(STDIN_FILENO, F_GETPIPE_SZ);
    if (!hf_fd_is_ready(STDIN_FILENO, 0, HF_PIPE_PATIENCE_MS) || pipe2(copy, O_CLOEXEC))
        return;
    int file = hf_file_may_reach((uint64_t)capacity) ? memfd_create("input", MFD_CLOEXEC) : -1;
    ssize_t size = fcntl(copy[1], F_SETPIPE_SZ, capacity) < capacity
                       ? -1
                       : tee(STDIN_FILENO, copy[1], (size_t)capacity, SPLICE_F_NONBLOCK);
    if (file >= 0 && size >= 0 && splice(copy[0], NULL, file, NULL, (size_t)size, 0) == size)
        add_file(provenance, 0, NULL, file, 0);
    close(file);
    close(copy[0]);
    close(copy[1]);
}

static void add_standard_input(Hf__Provenance *provenance, bool detached)
{
    struct stat input, null;
    if (fstat(STDIN_FILENO, &input))
        return;
    if (S_ISCHR(input.st_mode) && (detached || (!stat("/dev/null", &null) && input.st_rdev == null.st_rdev))) {
        add_input(provenance, *HF_MESSAGE(InputFile, input_file, ));
    } else if (S_ISFIFO(input.st_mode)) {
        add_pipe(provenance);
    } else if (S_ISREG(input.st_mode)) {
        char *path = realpath("/dev/stdin", NULL);
        add_file(provenance, 0, path, STDIN_FILENO, lseek(STDIN_FILENO, 0, SEEK_CUR));
        free(path);
    }
}

/* Whether the file is an executable or a script, as when the job runs one through a wrapper or an interpreter. Such
 * files do not count as inputs, since they may be rebuilt or fixed between runs. */
static bool is_program(const char *path, int fd)
{
    char start[4];
    return !fnmatch("*.@(py|sh|jl|pl|R|jar)", path, FNM_EXTMATCH) ||
           (hf_read_at(fd, start, sizeof start, 0) && (!memcmp(start, "\177ELF", 4) || !memcmp(start, "#!", 2)));
}

/* Records the file that `word` names as an input of the job. Skips a program, and also an empty file, which is probably
 * meant for the job's output. Returns whether the path exists. */
static bool add_named_file(Hf__Provenance *provenance, uint32_t argument, const char *directory, const char *word)
{
    struct stat file;
    char *path = *word == '/' ? hf_format("%s", word) : hf_format("%s/%s", directory, word);
    bool exists = !stat(path, &file);
    int fd = exists && S_ISREG(file.st_mode) && file.st_size ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0 && !is_program(path, fd))
        add_file(provenance, argument, path, fd, 0);
    if (fd >= 0)
        close(fd);
    free(path);
    return exists;
}

/* Records the input files that a command-line argument names. An argument that is not a path may be NAME=FILE or a
 * shell command, so its words are tried too. `*number` identifies a file by its position on the command line. It counts
 * every word, so that a file's number does not depend on which other files exist. */
static void add_argument(Hf__Provenance *provenance, uint32_t *number, const char *directory, const char *argument)
{
    static const char separators[] = " \t\n=<>|;&()'\"";
    const char *value = strchr(argument, '=');
    bool found = add_named_file(provenance, ++*number, directory, argument) ||
                 (value && add_named_file(provenance, *number, directory, value + 1));
    char *copy = hf_format("%s", argument), *rest = NULL;
    for (char *word = strtok_r(copy, separators, &rest); word; word = strtok_r(NULL, separators, &rest)) {
        ++*number;
        if (!found && provenance->n_inputs < MOST_INPUTS)
            add_named_file(provenance, *number, directory, word);
    }
    free(copy);
}

ProtobufCBinaryData hf_checkpoint_inputs(const Hf__JobSpec *spec)
{
    Hf__Provenance *provenance = HF_NEW_MESSAGE(Provenance, provenance, );
    uint32_t argument = 0;
    add_standard_input(provenance, spec->detach);
    for (size_t i = 0; i < spec->n_apps; i++) {
        const Hf__App *app = spec->apps[i];
        for (size_t k = hf_app_first_word(app) + 1; k < app->n_argv && provenance->n_inputs < MOST_INPUTS; k++)
            add_argument(provenance, &argument, app->directory, app->argv[k]);
    }
    ProtobufCBinaryData encoded = hf_message_encode(provenance);
    hf_message_free(provenance);
    return encoded;
}
