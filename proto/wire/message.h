/* Making, framing and copying protobuf messages. Functions take any generated message type as `void *`. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "proto/base/buffer.h"

enum { HF_MESSAGE_LIMIT = 16 * HF_MIB };

/* Builds a message on the stack, and gives a pointer that is valid until the end of the enclosing block.
 * For example: HF_MESSAGE(ProcId, proc_id, .proc = 3). */
#define HF_MESSAGE(Type, type, ...) \
    (&(Hf__##Type){.base = PROTOBUF_C_MESSAGE_INIT(&hf__##type##__descriptor), __VA_ARGS__})
/* Like HF_MESSAGE, but on the heap. hf_message_free frees it and all that it points to. */
#define HF_NEW_MESSAGE(Type, type, ...) \
    ((Hf__##Type *)hf_duplicate(HF_MESSAGE(Type, type, __VA_ARGS__), sizeof(Hf__##Type)))
#define HF_EMPTY HF_MESSAGE(Empty, empty, )

/* These macros make a message and select the case of its `body` oneof: HF_NOTICE(LEFT, .left = proc_id). */
#define HF_REQUEST(CASE, ...) \
    HF_MESSAGE(Request, request, .version = HF_CONTROL_VERSION, .body_case = HF__REQUEST__BODY_##CASE, __VA_ARGS__)
#define HF_REPLY(CASE, ...) HF_MESSAGE(Reply, reply, .body_case = HF__REPLY__BODY_##CASE, __VA_ARGS__)
#define HF_RANK_REQUEST(CASE, ...) \
    HF_MESSAGE(RankRequest, rank_request, .body_case = HF__RANK_REQUEST__BODY_##CASE, __VA_ARGS__)
#define HF_NOTICE(CASE, ...) HF_MESSAGE(Notice, notice, .body_case = HF__NOTICE__BODY_##CASE, __VA_ARGS__)
#define HF_NODE_MESSAGE(CASE, ...) \
    HF_MESSAGE(NodeMessage, node_message, .body_case = HF__NODE_MESSAGE__BODY_##CASE, __VA_ARGS__)
#define HF_JOB_FACT(CASE, ...) HF_MESSAGE(JobFact, job_fact, .body_case = HF__JOB_FACT__BODY_##CASE, __VA_ARGS__)
#define HF_JOB_MESSAGE(CASE, ...) \
    HF_MESSAGE(JobMessage, job_message, .body_case = HF__JOB_MESSAGE__BODY_##CASE, __VA_ARGS__)

/* Appends the message to `buffer`, as a length prefix followed by the encoded message. */
void hf_message_frame(struct hf_buffer *buffer, const void *message);

/* The same, into `bytes`. Returns the length, or 0 if that is above `room`. */
size_t hf_message_frame_in(uint8_t *bytes, size_t room, const void *message);

/* Removes and decodes the first message in `buffer`. Returns NULL if the message is incomplete. If it is invalid or too
 * long, returns NULL and sets `*malformed`. */
void *hf_message_take(struct hf_buffer *buffer, const ProtobufCMessageDescriptor *type, bool *malformed);

/* Limits the memory for decoding a message, which can take a hundred times its encoded length. Whenever decoding has
 * allocated more bytes (`used`) than have been allowed so far (`granted`), `can_take` is asked whether it may go on. */
struct hf_allowance {
    bool (*can_take)(size_t bytes);
    size_t granted, used;
    bool refused;
};

/* Like hf_message_take, but a message that needs more memory than `allowance` permits counts as malformed. A NULL
 * `allowance` sets no limit. */
void *hf_message_take_within(struct hf_buffer *buffer, const ProtobufCMessageDescriptor *type, bool *malformed,
                             struct hf_allowance *allowance);

/* Returns the encoded length of the first message in `buffer`, or 0 if its length prefix has not arrived yet. */
size_t hf_message_length(const struct hf_buffer *buffer);

/* Encodes a message, without a length prefix. The caller frees the bytes. */
ProtobufCBinaryData hf_message_encode(const void *message);
void *hf_message_decode(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData bytes);
void *hf_message_copy(const void *message);

/* Frees a message that a function above returned. Accepts NULL. */
void hf_message_free(void *message);

/* Returns the name of an enum's value, in lower case. The string is valid until the next call. */
const char *hf_enum_word(const ProtobufCEnumDescriptor *type, int value);
