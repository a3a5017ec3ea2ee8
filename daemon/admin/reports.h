/* Each function fills in its own fields of a report. The report owns all the memory that they add. */
#pragma once

#include "daemon/admin/waits.h"
#include "daemon/control/control.h"

void hf_report_ranks(Hf__Report *report, const struct hf_waits *waits);
void hf_report_groups(Hf__Report *report, const struct hf_job *job, const struct hf_survey *survey);
void hf_report_stacks(Hf__Report *report, const struct hf_survey *survey);
void hf_report_windows(Hf__Report *report, const struct hf_job *job, const struct hf_survey *survey);

/* Adds the explanation that `holdfast why` prints. Fill in `report->silent_nodes` first, since the text names them. */
void hf_report_why(Hf__Report *report, const struct hf_waits *waits);
