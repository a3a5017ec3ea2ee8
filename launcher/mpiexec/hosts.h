/* Shares the job's ranks out among its hosts, and tells whether a host name means this machine. */
#pragma once

#include "launcher/mpiexec/options.h"

/* Decides the job's hosts and each program's number of ranks, and stores them in options->spec. Exits if --stdin or
 * --inject names a rank or node that the job does not have. */
void hf_hosts_plan(struct hf_options *options);

/* Whether the ranks still fit without the hosts for which `is_missing` is true. */
bool hf_hosts_can_spare(const struct hf_options *options, bool (*is_missing)(const char *name));

/* Removes the hosts for which `is_missing` is true from the job's spec. */
void hf_hosts_drop(struct hf_options *options, bool (*is_missing)(const char *name));

bool hf_host_is_local(const char *name);

/* The name of this machine. */
const char *hf_host_own_name(void);
