#include "daemon/checkpoint/provenance.h"

#include <stdlib.h>
#include <string.h>

#include "proto/layout/checkpoint.h"
#include "proto/layout/checksum.h"
#include "proto/wire/message.h"
#include "provenance.pb-c.h"

enum { LONGEST_SHOWN = 2000 };

static void add_text(struct hf_buffer *command, const char *text)
{
    hf_buffer_append(command, text, strlen(text));
}

/* Appends the word, quoted as for a shell, so that different commands never give the same text. */
static void add_word(struct hf_buffer *command, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_+=.,/@%";
    const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";
    add_text(command, quote);
    for (; *word; word++)
        add_text(command, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
    add_text(command, quote);
}

/* Appends a program's command line. The program's folder is left out, since it may differ between hosts or builds. */
static void add_app(struct hf_buffer *command, const Hf__App *app)
{
    size_t first = hf_app_first_word(app);
    for (size_t i = first; i < app->n_argv; i++) {
        add_text(command, i > first ? " " : command->size ? " : " : "");
        add_word(command, i > first ? app->argv[i] : basename(app->argv[i]));
    }
}

static bool run_alike(const Hf__App *a, const Hf__App *b)
{
    bool alike = a->n_argv == b->n_argv;
    for (size_t i = 0; alike && i < a->n_argv; i++)
        alike = !strcmp(a->argv[i], b->argv[i]);
    return alike;
}

ProtobufCBinaryData hf_provenance_of(const struct hf_job *job)
{
    const Hf__JobSpec *spec = job->spec;
    struct hf_buffer command = {0};
    /* Skip repeats: one command may be listed several times, with different hosts or environment variables. */
    for (size_t i = 0; i < spec->n_apps; i++)
        if (!i || !run_alike(spec->apps[i - 1], spec->apps[i]))
            add_app(&command, spec->apps[i]);
    Hf__Provenance *given = hf_message_decode(&hf__provenance__descriptor, spec->checkpoint_inputs);
    char *shown = hf_format("%.*s%s", (int)HF_MIN(command.size, LONGEST_SHOWN), (const char *)hf_buffer_data(&command),
                            command.size > LONGEST_SHOWN ? "..." : "");
    ProtobufCBinaryData encoded =
        hf_message_encode(HF_MESSAGE(Provenance, provenance, .command = shown,
                                     .command_checksum = hf_checksum(hf_buffer_data(&command), command.size),
                                     .n_inputs = given ? given->n_inputs : 0, .inputs = given ? given->inputs : NULL));
    hf_message_free(given);
    free(shown);
    hf_buffer_clear(&command);
    return encoded;
}

static bool is_unchanged(const Hf__InputFile *input)
{
    struct stat file;
    return !stat(input->path, &file) && (uint64_t)file.st_size == input->size &&
           hf_modified_ns(&file) == input->modified_ns;
}

void hf_provenance_drop_outputs(ProtobufCBinaryData *metadata)
{
    Hf__PartMetadata *message = hf_message_decode(&hf__part_metadata__descriptor, *metadata);
    Hf__Provenance *provenance = message ? message->provenance : NULL;
    size_t kept = 0;
    for (size_t i = 0; provenance && i < provenance->n_inputs; i++) {
        if (!provenance->inputs[i]->argument || is_unchanged(provenance->inputs[i]))
            provenance->inputs[kept++] = provenance->inputs[i];
        else
            hf_message_free(provenance->inputs[i]);
    }
    if (provenance && kept < provenance->n_inputs) {
        provenance->n_inputs = kept;
        free(metadata->data);
        *metadata = hf_message_encode(message);
    }
    hf_message_free(message);
}
