/* Serves a query for an overview. A daemon that lacks some jobs' records asks the coordinator about those, and names it
 * among the report's `silent_nodes` if no answer comes. */
#pragma once

#include "daemon/control/control.h"

/* Calls `send`, which frees the report, now or later. The client's further requests wait until then. */
void hf_overview_start(struct hf_client *client, bool with_finished,
                       void (*send)(struct hf_client *client, Hf__Report *report));

void hf_overview_cancel(const struct hf_client *client);

/* The coordinator's side, and the asker's. */
void hf_overview_answer(uint64_t asker, const Hf__OverviewQuestion *question);
void hf_overview_receive(const Hf__OverviewAnswer *answer);
