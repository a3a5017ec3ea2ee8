/* Lists of hosts, as people and schedulers write them. */
#pragma once

#include "proto/base/util.h"
#include "types.pb-c.h"

enum { HF_HOST_LIMIT = 65536 };

/* Slots and max_slots of 0 were not given. All mentions of a host, in any letter case and any list, share one `name`
 * pointer. */
struct hf_host_list {
    Hf__Host **hosts;
    size_t count;
    bool spelled_exactly; /* by a scheduler, whose letter case then replaces the user's */
};

Hf__Host *hf_host_list_append(struct hf_host_list *list, const char *name, uint32_t slots);

/* Adds the hosts of text such as "a:2,b[01-04],[fd00::1]:2". */
void hf_host_list_add(struct hf_host_list *list, const char *text);

/* Adds those of a hostfile. */
void hf_host_list_read(struct hf_host_list *list, const char *path);

/* Takes over `file`. As in Open MPI, a `list` from --host picks among the hosts of a hostfile, and an empty one takes
 * them all. From then on each mention of a host has the max_slots of all its mentions together. */
void hf_host_list_select(struct hf_host_list *list, struct hf_host_list *file);

/* Lowers each host's max_slots to its slots. A mention without a count has `uncounted`. */
void hf_host_list_limit_to_slots(struct hf_host_list *list, uint32_t uncounted);

void hf_host_list_clear(struct hf_host_list *list);
