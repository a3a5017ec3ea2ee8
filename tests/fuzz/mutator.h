/* Changes an encoded message one field at a time, so that it still decodes. */
#pragma once

#include "proto/wire/message.h"

/* The id of the first job that is submitted in the sandbox. Later ones count on. */
#define FUZZ_FIRST_JOB ((uint64_t)1 << 44 | 1)

/* As libFuzzer's custom mutator. It adds no field of the type `unwanted`, which may be NULL. */
size_t fuzz_mutate(const ProtobufCMessageDescriptor *type, const ProtobufCMessageDescriptor *unwanted, uint8_t *bytes,
                   size_t size, size_t room, unsigned seed);

/* The first fields of one message, and then some of the other. */
size_t fuzz_splice(ProtobufCBinaryData one, ProtobufCBinaryData other, uint8_t *result, size_t room, unsigned seed);

/* libFuzzer's own, which has no header. */
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *one, size_t one_size, const uint8_t *other, size_t other_size,
                                 uint8_t *result, size_t room, unsigned seed);
