/* A *loan* is an image that a rank is writing or reading. The rank gets the descriptors of an image's files, and the
 * image must stay where it is until the rank has finished with it or has exited. */
#pragma once

#include "daemon/checkpoint/store.h"
#include "proto/wire/archive.h"

/* Lends the image to the process, and sends it `reply` with a description of the image. The loan takes over the
 * caller's reference to the image. */
void hf_loan_make(struct hf_job *job, uint32_t proc, struct hf_part_key key, struct hf_image *image,
                  struct hf_stream *stream, Hf__CheckpointReply *reply);

/* Ends a loan. Returns its image, whose reference passes to the caller, or NULL if the process has no such loan. */
struct hf_image *hf_loan_end(struct hf_job *job, uint32_t proc, struct hf_part_key key);

size_t hf_loans_count(const struct hf_job *job, uint32_t proc);
void hf_loans_end_all(struct hf_job *job);

void hf_loans_serialize(struct hf_archive *archive, struct hf_checkpoints *store);
