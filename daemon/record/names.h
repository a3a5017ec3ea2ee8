/* The names that a job's processes have published with MPI_Publish_name. */
#pragma once

#include "daemon/record/procs.h"

/* Looks up a published name. Returns NULL if it is not published. */
const Hf__PublishedName *hf_names_find(const Hf__Record *record, const char *name);

/* Whether the process that published the name has finalized or is gone. */
bool hf_name_is_abandoned(const Hf__Record *record, const Hf__PublishedName *entry);

/* Applies a granted request to publish or unpublish a name. */
void hf_names_apply(Hf__Record *record, const Hf__JobRequest *request);

void hf_names_drop(Hf__Record *record);
