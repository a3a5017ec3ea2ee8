#include "launcher/mpiexec/output.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "launcher/mpiexec/console.h"
#include "launcher/mpiexec/directories.h"
#include "proto/buffer.h"
#include "proto/map.h"

static const struct hf_output_options *options;

void hf_output_prepare(const struct hf_output_options *given)
{
    options = given;
    if (options->directory && !hf_directory_make(options->directory))
        hf_usage_error("cannot write output to %s: %s", options->directory, strerror(errno));
}

static const char *stream_name(const Hf__Output *output)
{
    return output->descriptor == STDERR_FILENO ? "stderr" : "stdout";
}

static size_t format_label(const Hf__Output *output, char *label, size_t room)
{
    struct tm now;
    size_t length =
        options->timestamps ? strftime(label, room, "[%F %T] ", localtime_r(&(time_t){time(NULL)}, &now)) : 0;
    if (options->label == HF_LABEL_RANK)
        length += (size_t)snprintf(label + length, room - length, "[%u] ", output->rank);
    else if (options->label == HF_LABEL_TAG)
        length += (size_t)snprintf(label + length, room - length, "[%u,%u]<%s>: ", output->world, output->rank,
                                   stream_name(output));
    return length;
}

static struct hf_buffer labelled(const Hf__Output *output, int descriptor)
{
    /* Whose line is unfinished on each of mpiexec's streams, or 0. */
    static uint64_t open_lines[STDERR_FILENO + 1];
    uint64_t *open_line = &open_lines[descriptor], writer = (uint64_t)output->proc << 2 | output->descriptor;
    char label[128];
    size_t label_length = format_label(output, label, sizeof label);
    struct hf_buffer text = {0};
    for (const uint8_t *line = output->data.data, *end = line + output->data.len, *next; line < end; line = next) {
        const uint8_t *newline = memchr(line, '\n', (size_t)(end - line));
        next = newline ? newline + 1 : end;
        if (*open_line && *open_line != writer)
            hf_buffer_append(&text, "\n", 1);
        if (*open_line != writer)
            hf_buffer_append(&text, label, label_length);
        hf_buffer_append(&text, line, (size_t)(next - line));
        *open_line = newline ? 0 : writer;
    }
    return text;
}

static void write_to_file(const Hf__Output *output, int descriptor)
{
    static struct hf_map begun;
    uint64_t key = (uint64_t)output->world << 32 | output->rank << 2 | (uint32_t)descriptor;
    char *path = hf_format("%s/%u/rank.%u/%s", options->directory, output->world, output->rank,
                           descriptor == STDERR_FILENO ? "stderr" : "stdout");
    hf_console_write_file(path, !hf_map_get(&begun, key), output->data.data, output->data.len);
    hf_map_put(&begun, key, &begun);
    free(path);
}

void hf_output_write(const Hf__Output *output, bool fresh, void (*done)(void *data), void *data)
{
    int descriptor = output->descriptor == STDERR_FILENO && !options->merged ? STDERR_FILENO : STDOUT_FILENO;
    if (fresh && options->directory)
        write_to_file(output, descriptor);
    if (!fresh || options->only_files) {
        hf_console_write(descriptor, NULL, 0, done, data);
    } else if (options->label || options->timestamps) {
        struct hf_buffer text = labelled(output, descriptor);
        hf_console_write(descriptor, hf_buffer_data(&text), text.size, done, data);
        hf_buffer_clear(&text);
    } else {
        hf_console_write(descriptor, output->data.data, output->data.len, done, data);
    }
}
