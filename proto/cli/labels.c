#include "proto/cli/labels.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static size_t format_label(const Hf__Labels *labels, const Hf__Output *output, char *label, size_t room)
{
    struct tm now;
    size_t length = labels->time ? strftime(label, room, "[%F %T] ", localtime_r(&(time_t){time(NULL)}, &now)) : 0;
    if (labels->rank == HF__LABELS__RANK__PLAIN)
        length += (size_t)snprintf(label + length, room - length, "[%u] ", output->rank);
    else if (labels->rank == HF__LABELS__RANK__TAG)
        length += (size_t)snprintf(label + length, room - length, "[%u,%u]<%s>: ", output->world, output->rank,
                                   output->descriptor == STDERR_FILENO ? "stderr" : "stdout");
    return length;
}

void hf_labels_apply(const Hf__Labels *labels, const Hf__Output *output, uint64_t *open_line, struct hf_buffer *text)
{
    if (!hf_labels_wanted(labels)) {
        hf_buffer_append(text, output->data.data, output->data.len);
        return;
    }
    uint64_t writer = (uint64_t)output->proc << 2 | output->descriptor;
    char label[128];
    size_t label_length = format_label(labels, output, label, sizeof label);
    for (const uint8_t *line = output->data.data, *end = line + output->data.len, *next; line < end; line = next) {
        const uint8_t *newline = memchr(line, '\n', (size_t)(end - line));
        next = newline ? newline + 1 : end;
        if (*open_line && *open_line != writer)
            hf_buffer_append(text, "\n", 1);
        if (*open_line != writer)
            hf_buffer_append(text, label, label_length);
        hf_buffer_append(text, line, (size_t)(next - line));
        *open_line = newline ? 0 : writer;
    }
}
