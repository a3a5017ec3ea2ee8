/* The ranks of a steward's node, as they report to it. */
#pragma once

#include "control.pb-c.h"
#include "proto/adoption.h"
#include "proto/util.h"

struct hf_muster_listener {
    void (*complete)(void);
    /* After hf_muster_admit. Code and signal are 0 if they are not known. */
    void (*ended)(uint32_t rank, uint32_t code, uint32_t signal_number);
    /* Every stand-in has been killed, which is how a launcher cancels. */
    void (*deserted)(void);
};

/* Fails with errno. */
bool hf_muster_start(const Hf__Charter *charter, const struct hf_muster_listener *listener);

/* In the order of the charter. One that has not reported is NULL. */
Hf__Enlistment **hf_muster_ranks(void);

/* Lets this process, and those that it starts, run wherever one of the ranks may. */
void hf_muster_share_processors(void);

void hf_muster_admit(uint64_t job, const char *daemon_socket);
void hf_muster_dismiss(uint32_t status);

/* Fills in the programs and hosts from what every node has mustered. Returns false if a rank is missing. */
bool hf_muster_plan(Hf__JobSpec *spec, Hf__Muster *const *nodes, size_t node_count, uint32_t size);
