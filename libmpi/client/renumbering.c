#include "libmpi/client/renumbering.h"

#include <string.h>

#include "proto/wire/message.h"

enum meaning { OTHER, PROC, RUNS, CONTEXT, REQUEST_ID };

/* Returns which kind of id a protobuf field holds, judging by its name. rank.proto, types.proto and survey.proto use
 * each of these names for one kind only. */
static enum meaning meaning_of(const ProtobufCMessageDescriptor *type, const char *field)
{
    static const struct {
        const char *name;
        enum meaning meaning;
    } fields[] = {
        {"proc", PROC},         {"procs", PROC},        {"first_proc", PROC},  {"world_first", PROC},
        {"origin_first", PROC}, {"acknowledged", PROC}, {"failed", PROC},      {"absent", PROC},
        {"departed", PROC},     {"sending_to", PROC},   {"gone", PROC},        {"group", RUNS},
        {"neighbours", RUNS},   {"context", CONTEXT},   {"contexts", CONTEXT}, {"job_request", REQUEST_ID},
    };
    if (!strcmp(type->short_name, "JobRequest") && !strcmp(field, "id"))
        return REQUEST_ID;
    for (size_t i = 0; i < HF_COUNT_OF(fields); i++)
        if (!strcmp(fields[i].name, field))
            return fields[i].meaning;
    return OTHER;
}

static void shift(enum meaning meaning, const ProtobufCFieldDescriptor *field, void *values, size_t count,
                  enum hf_direction direction)
{
    uint32_t *procs = values;
    uint64_t *contexts = values;
    for (size_t i = 0; i < count; i += meaning == RUNS ? 2 : 1) {
        /* A negative process id is a wildcard, and stays as it is. */
        if ((meaning == PROC || meaning == RUNS) && (field->type != PROTOBUF_C_TYPE_SINT32 || (int32_t)procs[i] >= 0))
            procs[i] += (uint32_t)direction * hf_state.proc_shift;
        /* An even request id is a context id, and is shifted like one. An odd one is a hash, and stays as it is. */
        else if (meaning == CONTEXT || (meaning == REQUEST_ID && contexts[i] % 2 == 0))
            contexts[i] += (uint64_t)direction * hf_context_shift();
    }
}

void *hf_renumber(void *message, enum hf_direction direction)
{
    const ProtobufCMessageDescriptor *type =
        message && hf_state.proc_shift ? *(ProtobufCMessageDescriptor **)message : NULL;
    for (unsigned i = 0; type && i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        void *values = (char *)message + field->offset, *quantifier = (char *)message + field->quantifier_offset;
        size_t count = field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF ? *(uint32_t *)quantifier == field->id : 1;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(size_t *)quantifier;
            values = *(void **)values;
        }
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            shift(meaning_of(type, field->name), field, values, count, direction);
        for (size_t k = 0; field->type == PROTOBUF_C_TYPE_MESSAGE && k < count; k++)
            hf_renumber(((void **)values)[k], direction);
    }
    return message;
}
