/* The operations that span the PMIx servers of a job's nodes: fences, and fetching the data that a remote rank has
 * published. Neither operation waits for a rank that has failed. */
#pragma once

#include "launcher/pmix/server.h"

/* These start a fence, and a fetch of a remote rank's data. The PMIx library calls them as the fence_nb and
 * direct_modex callbacks of pmix_server_module_t. */
pmix_status_t hf_exchange_fence(const pmix_proc_t procs[], size_t proc_count, const pmix_info_t info[],
                                size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t done, void *done_data);
pmix_status_t hf_exchange_fetch(const pmix_proc_t *proc, const pmix_info_t info[], size_t info_count,
                                pmix_modex_cbfunc_t done, void *done_data);

/* hf_exchange_receive handles a message from another node's PMIx server. hf_exchange_reconsider completes the fences
 * and fetches that now wait only for lost ranks. Call both with hf_server.lock held. */
void hf_exchange_receive(const Hf__PmixNote *note);
void hf_exchange_reconsider(void);
