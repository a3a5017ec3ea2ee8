/* Saves and remakes what an event loop is built of: epoll and event descriptors, and pipes that have both ends in this
 * process. libuv's loop is one. */
#pragma once

#include "libmpi/snapshot/listing.h"

/* `path` is what /proc names the descriptor. */
bool hf_event_loops_can_save(const struct hf_descriptor_entry *descriptor, const char *path);

/* The process's other threads must be parked. Returns false if it has refused. */
bool hf_event_loops_add(struct hf_listing *listing, struct hf_descriptor_entry descriptor, const char *path);

/* Returns a new descriptor for the entry, or -1. `other` is that of the entry which it names, if it is not itself. */
int hf_event_loops_remake(const struct hf_entry *entry, int other);

/* Call for an HF_EPOLL entry once all descriptors have their old numbers. */
void hf_epoll_watch_again(const struct hf_entry *entry);
