/* Lists of hosts, as people and schedulers write them. */
#pragma once

#include "proto/util.h"
#include "types.pb-c.h"

enum { HF_HOST_LIMIT = 65536 };

/* Slots of 0 were not given. All mentions of a host, in any letter case and any list, share one `name` pointer. */
struct hf_host_list {
    Hf__Host **hosts;
    size_t count;
    bool spelled_exactly; /* by a scheduler, whose letter case then replaces the user's */
};

void hf_host_list_append(struct hf_host_list *list, const char *name, uint32_t slots);

/* Adds the hosts of text such as "a:2,b[01-04],[fd00::1]:2". */
void hf_host_list_add(struct hf_host_list *list, const char *text);

/* Adds those of a hostfile. */
void hf_host_list_read(struct hf_host_list *list, const char *path);
