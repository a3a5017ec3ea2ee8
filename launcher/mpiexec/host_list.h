/* Lists of hosts, as people and schedulers write them. */
#pragma once

#include "proto/base/util.h"
#include "types.pb-c.h"

enum { HF_HOST_LIMIT = 65536 };

/* A slots or max_slots of 0 means not given. All entries for a host, in any letter case and any list, share one `name`
 * pointer. */
struct hf_host_list {
    Hf__Host **hosts;
    size_t count;
    bool spelled_exactly; /* the names come from a scheduler, whose letter case replaces the user's */
};

Hf__Host *hf_host_list_append(struct hf_host_list *list, const char *name, uint32_t slots);

/* Adds the hosts of text such as "a:2,b[01-04],[fd00::1]:2". */
void hf_host_list_add(struct hf_host_list *list, const char *text);

/* Adds the hosts of a hostfile. */
void hf_host_list_read(struct hf_host_list *list, const char *path);

/* Merges the hostfile's list `file` into the --host `list`, and empties `file`. As in Open MPI, `list` picks among the
 * hostfile's hosts, or takes all if it is empty. Each entry then has its host's total max_slots. */
void hf_host_list_select(struct hf_host_list *list, struct hf_host_list *file);

/* Lowers each host's max_slots to its total slots. An entry without a count adds `uncounted` slots. */
void hf_host_list_limit_to_slots(struct hf_host_list *list, uint32_t uncounted);

void hf_host_list_clear(struct hf_host_list *list);
