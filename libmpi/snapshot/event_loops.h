/* Saves and recreates the descriptors that event loops such as libuv's use: epoll descriptors, eventfds, and pipes that
 * have both ends in this process. */
#pragma once

#include "libmpi/snapshot/listing.h"

/* Returns whether the descriptor is an epoll descriptor, an eventfd, or a pipe with both ends in this process. `path`
 * is the target of its link in /proc/self/fd. */
bool hf_event_loops_can_save(const struct hf_descriptor_entry *descriptor, const char *path);

/* Adds the descriptor to `listing`. The process's other threads must be stopped. Returns false, with the reason in
 * `listing`, if the descriptor cannot be saved. */
bool hf_event_loops_add(struct hf_listing *listing, struct hf_descriptor_entry descriptor, const char *path);

/* Recreates the entry's descriptor and returns it, or -1. If the entry is an end of a pipe that has already been
 * recreated, `other` is a descriptor of the new pipe. */
int hf_event_loops_remake(const struct hf_entry *entry, int other);

/* Registers an HF_EPOLL entry's watched descriptors again. Call it once all descriptors have their old numbers. */
void hf_epoll_watch_again(const struct hf_entry *entry);
