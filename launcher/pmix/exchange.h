/* What the servers of a job's nodes do together: fences, and fetching one rank's data. Neither waits for a lost rank.
 */
#pragma once

#include "launcher/pmix/server.h"

/* For PMIx's table. */
pmix_status_t hf_exchange_fence(const pmix_proc_t procs[], size_t proc_count, const pmix_info_t info[],
                                size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t done, void *done_data);
pmix_status_t hf_exchange_fetch(const pmix_proc_t *proc, const pmix_info_t info[], size_t info_count,
                                pmix_modex_cbfunc_t done, void *done_data);

/* These need the lock. The second is for when ranks have been lost. */
void hf_exchange_receive(const Hf__PmixNote *note);
void hf_exchange_reconsider(void);
