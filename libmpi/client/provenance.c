#include "libmpi/client/provenance.h"

#include <stdio.h>
#include <stdlib.h>

#include "libmpi/base/error.h"
#include "libmpi/base/state.h"
#include "libmpi/client/checkpoints.h"
#include "proto/layout/checkpoint_file.h"
#include "proto/wire/message.h"

struct hf_part_metadata {
    Hf__PartMetadata message;
};

static Hf__Provenance *own;
static bool adopts;

const char *hf_part_metadata_read(int fd, struct hf_part_header *header, struct hf_part_metadata **metadata)
{
    Hf__PartMetadata *message;
    const char *problem = hf_checkpoint_file_inspect(fd, header, &message);
    *metadata = (struct hf_part_metadata *)message;
    return problem;
}

void hf_part_metadata_free(struct hf_part_metadata *metadata)
{
    hf_message_free(metadata);
}

void hf_provenance_learn(void)
{
    if (own)
        return;
    struct iovec encoded = hf_daemon_job_provenance(&adopts);
    own = hf_message_decode(&hf__provenance__descriptor, (ProtobufCBinaryData){encoded.iov_len, encoded.iov_base});
    free(encoded.iov_base);
}

static const Hf__InputFile *find_input(const Hf__Provenance *provenance, uint32_t argument)
{
    for (size_t i = 0; i < provenance->n_inputs; i++)
        if (provenance->inputs[i]->argument == argument)
            return provenance->inputs[i];
    return NULL;
}

static const char *name_of(const Hf__InputFile *input)
{
    return *input->path ? input->path : input->size ? "a pipe" : "nothing";
}

/* Describes how the saved command or inputs differ from this job's, or returns NULL. The caller frees the text. */
static char *describe_difference(const Hf__Provenance *saved)
{
    if (saved->command_checksum != own->command_checksum)
        return hf_format("`%s`, and this job is `%s`", saved->command, own->command);
    for (size_t i = 0; i < saved->n_inputs; i++) {
        const Hf__InputFile *then = saved->inputs[i], *now = find_input(own, then->argument);
        if (now && (now->size != then->size || now->checksum != then->checksum))
            return hf_format("`%s` reading %s%s, and this job is `%s` reading %s, whose contents differ",
                             saved->command, name_of(then), then->argument ? "" : " as its standard input",
                             own->command, name_of(now));
    }
    return NULL;
}

int hf_provenance_check(const char *name, const struct hf_part_metadata *metadata)
{
    static uint64_t explained;
    const Hf__Provenance *saved = metadata ? metadata->message.provenance : NULL;
    if (!saved)
        return MPI_SUCCESS;
    hf_provenance_learn();
    char *difference = adopts ? NULL : describe_difference(saved);
    if (!difference)
        return MPI_SUCCESS;
    char *path = hf_checkpoint_path(hf_state.welcome->checkpoint_directory, name);
    char *text = hf_format("the checkpoint '%s' was made by %s. Give --checkpoint-adopt to use it all the same, or "
                           "remove %s to start afresh",
                           name, difference, path);
    hf_make_printable(text);
    if (explained != hf_hash_text(0, text))
        fprintf(stderr, "holdfast: %s\n", text);
    explained = hf_hash_text(0, text);
    free(text);
    free(path);
    free(difference);
    return hf_fail(MPI_ERR_ARG, "the checkpoint '%s' is of another command or input, and needs --checkpoint-adopt",
                   name);
}

/* Whether to record a file as one of the job's inputs. A file named on the command line may really be an output, and
 * the daemons drop it from a checkpoint's list of inputs once the job changes it. Therefore, if the same command saved
 * the previous version (`saved`), such a file counts only if it is still listed there. */
static bool is_input(const Hf__InputFile *input, const Hf__Provenance *saved)
{
    return !input->argument || !saved || saved->command_checksum != own->command_checksum ||
           find_input(saved, input->argument);
}

struct iovec hf_provenance_pass_on(const struct hf_part_metadata *metadata)
{
    const Hf__Provenance *saved = metadata ? metadata->message.provenance : NULL;
    Hf__Provenance next = *own;
    next.inputs = NULL;
    next.n_inputs = 0;
    for (size_t i = 0; i < own->n_inputs; i++)
        if (is_input(own->inputs[i], saved))
            *HF_APPEND(next.inputs, next.n_inputs) = own->inputs[i];
    ProtobufCBinaryData encoded = hf_message_encode(HF_MESSAGE(PartMetadata, part_metadata, .provenance = &next));
    free(next.inputs);
    return (struct iovec){encoded.data, encoded.len};
}
