/* The job's hosts: reading them, sharing the ranks among them, and telling which is this one. */
#pragma once

#include "launcher/mpiexec/options.h"

/* Adds the hosts of a list such as "a:2,b". */
void hf_hosts_add_list(Hf__JobSpec *spec, const char *list);

/* Fills in the hosts, slots and numbers of ranks that were not given, and checks the injections against them. */
void hf_hosts_plan(struct hf_options *options);

bool hf_host_is_local(const char *name);

/* The name of this machine. */
const char *hf_host_own_name(void);
