/* Parses and combines the lists of hosts that come from --host, a hostfile or a scheduler. */
#pragma once

#include "proto/base/util.h"
#include "types.pb-c.h"

enum { HF_HOST_LIMIT = 65536 };

/* In an entry, a `slots` or `max_slots` of 0 means that none was given. All entries for one host share the same `name`
 * pointer, across lists and whatever their letter case, so names can be compared by address. */
struct hf_host_list {
    Hf__Host **hosts;
    size_t count;
    bool spelled_exactly; /* the names come from a scheduler, whose letter case replaces the user's */
};

Hf__Host *hf_host_list_append(struct hf_host_list *list, const char *name, uint32_t slots);

/* Parses a list such as "a:2,b[01-04],[fd00::1]:2", and appends its hosts to `list`. */
void hf_host_list_add(struct hf_host_list *list, const char *text);

/* Gives the last entry's slots to the one before it, if that is of the same host. */
void hf_host_list_merge_last(struct hf_host_list *list);

/* Adds the hosts of a hostfile. */
void hf_host_list_read(struct hf_host_list *list, const char *path);

/* Merges the hostfile's list `file` into the --host list `list`, and empties `file`. As in Open MPI, --host picks among
 * the hostfile's hosts, and an empty `list` takes them all. If a host has several entries, each ends up with the
 * max_slots of the whole host. */
void hf_host_list_select(struct hf_host_list *list, struct hf_host_list *file);

/* Drops the hosts of --exclude. It is a usage error if that leaves none. */
void hf_host_list_exclude(struct hf_host_list *list, const Hf__JobSpec *spec);

/* Lowers each host's max_slots to the sum of its entries' slots. An entry that gives no number of slots counts as
 * `uncounted` slots. */
void hf_host_list_limit_to_slots(struct hf_host_list *list, uint32_t uncounted);

void hf_host_list_clear(struct hf_host_list *list);
