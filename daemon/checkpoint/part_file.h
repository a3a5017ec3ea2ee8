/* Writing one part's file in the checkpoint directory (proto/layout/checkpoint_file.h). It blocks, so it runs in a
 * thread. */
#pragma once

#include "proto/layout/checkpoint_file.h"

struct hf_part_writing {
    struct hf_part_header header; /* the caller sets `rank`, `ranks`, `version`, `id` and `bytes` */
    ProtobufCBinaryData metadata;
    /* The part's data: a plain buffer for a small part, or else pages. The other pointer is NULL. */
    const uint8_t *small;
    const struct hf_paged *paged;
    /* The same rank's part in an earlier version, whose unchanged pages need not be written again, or NULL. */
    const struct hf_part_file *base;
    const char *base_folder;
    /* Called before each batch of pages. If it returns false, the writing fails with ECANCELED. */
    bool (*goes_on)(void *data);
    void *data;
};

/* Writes and syncs the part in `folder`, under a temporary name until the file is complete. On failure, returns false
 * and sets errno, which is EBADMSG if the part is damaged in memory. */
bool hf_part_file_write(int folder, const struct hf_part_writing *writing);

/* Removes a part's file, and its hard links to the files of earlier versions. */
void hf_part_file_remove(const char *folder, uint32_t rank);
