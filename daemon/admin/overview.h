/* Reports on the cluster, its nodes and its jobs. The jobs whose records this daemon lacks are described by the
 * coordinator (overview_query.h). */
#pragma once

#include "daemon/job/job.h"

/* `others` is the coordinator's answer to `question`, or NULL. If there is an answer, this daemon itself describes only
 * the jobs in `question->known`, and takes the rest from `others`. */
void hf_report_overview(Hf__Report *report, const Hf__OverviewQuestion *question, const Hf__Report *others);

/* At the coordinator: lists the jobs that are not in `question->known`, and the nodes that run their ranks. */
void hf_report_other_jobs(Hf__Report *report, const Hf__OverviewQuestion *question);
