#include "launcher/mpiexec/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/mpiexec/console.h"
#include "launcher/mpiexec/directories.h"
#include "launcher/mpiexec/profile.h"
#include "proto/base/map.h"
#include "proto/cli/labels.h"
#include "proto/cli/replay.h"

static const struct hf_output_options *options;

void hf_output_prepare(const struct hf_output_options *given)
{
    options = given;
    if (options->directory && !hf_directory_make(options->directory))
        hf_usage_error("cannot write output to %s: %s", options->directory, strerror(errno));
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

/* Returns false if this output has been seen before. Daemons resend unacknowledged output after mpiexec reattaches or
 * the view changes. */
static bool is_fresh(const Hf__Output *output)
{
    static struct hf_map latest_by_node; /* each node's highest sequence number, cast to a pointer */
    bool fresh = output->sequence > (uintptr_t)hf_map_get(&latest_by_node, output->node);
    if (fresh)
        hf_map_put(&latest_by_node, output->node, (void *)(uintptr_t)output->sequence);
    return fresh;
}

void hf_output_write(const Hf__Output *output, void (*done)(void *data), void *data)
{
    static struct hf_replay replay;
    bool fresh = is_fresh(output), differs = false;
    if (fresh && output->profile.len)
        hf_profile_take(output);
    fresh &= !output->profile.len;
    Hf__Output unseen = fresh ? hf_replay_filter(&replay, output, &differs) : *output;
    output = &unseen;
    if (differs)
        hf_console_say(HF_REPLAY_DIFFERS, output->rank);
    int descriptor = output->descriptor == STDERR_FILENO && !options->merged ? STDERR_FILENO : STDOUT_FILENO;
    if (fresh && options->directory)
        write_to_file(output, descriptor);
    if (!fresh || options->only_files) {
        hf_console_write(descriptor, NULL, 0, done, data);
    } else if (hf_labels_wanted(&options->labels)) {
        static uint64_t open_lines[STDERR_FILENO + 1];
        struct hf_buffer text = {0};
        hf_labels_apply(&options->labels, output, &open_lines[descriptor], &text);
        hf_console_write(descriptor, hf_buffer_data(&text), text.size, done, data);
        hf_buffer_clear(&text);
    } else {
        hf_console_write(descriptor, output->data.data, output->data.len, done, data);
    }
}
