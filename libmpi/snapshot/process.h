/* The process's settings in the kernel. */
#pragma once

#include "libmpi/snapshot/image.h"

/* Notes them in this library's memory, and in `header`. Returns NULL, or what cannot be saved. */
const char *hf_process_note(struct hf_image_header *header);
bool hf_process_has_children(void);

/* Call in the restored process. */
void hf_process_restore(void);
