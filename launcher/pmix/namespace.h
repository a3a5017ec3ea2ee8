/* Starts the PMIx library, and describes the job to it. */
#pragma once

#include "launcher/pmix/server.h"

/* Starts the PMIx library, and adds to `environment` the variables that a rank needs to connect to this server. Returns
 * an error message, or NULL on success. */
char *hf_namespace_start(pmix_server_module_t *module, Hf__PmixEnvironment *environment);

pmix_proc_t hf_namespace_proc(uint32_t rank);
pmix_proc_t hf_namespace_server(void);
