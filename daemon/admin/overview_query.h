/* Serves a query for an overview of the cluster's nodes and jobs. A daemon that lacks some jobs' records asks the
 * coordinator about those jobs. If no answer comes, the report lists the coordinator in `silent_nodes`. */
#pragma once

#include "daemon/control/control.h"

/* Builds the report and passes it to `send`, which must free it. If the coordinator has to be asked, `send` is called
 * after this function returns, and the client's further requests wait until then. */
void hf_overview_start(struct hf_client *client, bool with_finished,
                       void (*send)(struct hf_client *client, Hf__Report *report));

void hf_overview_cancel(const struct hf_client *client);

/* hf_overview_answer runs at the coordinator, and sends `asker` a report on the jobs whose records `asker` lacks.
 * hf_overview_receive handles that report at the daemon that asked. */
void hf_overview_answer(uint64_t asker, const Hf__OverviewQuestion *question);
void hf_overview_receive(const Hf__OverviewAnswer *answer);
