/* Reports on the cluster, its nodes and its jobs. The jobs whose records this daemon lacks are described by the
 * coordinator (overview_query.h). */
#pragma once

#include "daemon/job/job.h"

/* Fills in a report on the cluster, its nodes and its jobs. `others` is the coordinator's answer to `question`, or
 * NULL. If there is an answer, this daemon describes only the jobs in `question->known`, and copies the rest from
 * it. */
void hf_report_overview(Hf__Report *report, const Hf__OverviewQuestion *question, const Hf__Report *others);

/* Lists the jobs whose records the asking daemon lacks (those not in `question->known`), and the nodes that run their
 * ranks. Runs at the coordinator. */
void hf_report_other_jobs(Hf__Report *report, const Hf__OverviewQuestion *question);
