/* Answers to queries (admin.proto). Every query is answered within a few seconds, even if ranks or nodes are dead or
 * frozen. */
#pragma once

#include "daemon/control/control.h"
#include "daemon/ranks/rank.h"
#include "survey.pb-c.h"

/* Serves a query or a node action. Returns false for any other request. */
bool hf_admin_request(struct hf_client *client, const Hf__Request *request);
void hf_admin_act(struct hf_client *client, const Hf__NodeAction *action);
void hf_admin_client_left(const struct hf_client *client);

/* As hf_nodes_drain and hf_nodes_resume, with an event. */
char *hf_admin_drain(const char *name, const char *reason, bool evacuates);
char *hf_admin_resume(const char *name);

void hf_rekey_begin(struct hf_client *client, const Hf__Rekey *step);
void hf_rekey_take_answer(uint64_t from, const Hf__Rekey *answer);
void hf_rekey_cancel(const struct hf_client *client);

/* Passes a client's request for an upgrade on to that node's daemon, and its answer back. */
void hf_upgrades_ask(struct hf_client *client, const char *node);
void hf_upgrades_take_answer(uint64_t from, const Hf__Upgrade *answer);
void hf_upgrades_view_changed(void);

/* Returns one page of the history, which the caller frees. */
Hf__Report *hf_report_history(const struct hf_client *client, const Hf__Query *query);

/* hf_sampling_start collects the state of a job's ranks on this node, and sends it to the daemon `asker`, which is
 * taking a survey. hf_survey_receive handles one node's answer at the daemon that asked. */
void hf_sampling_start(uint64_t asker, const Hf__Inquiry *inquiry);
void hf_survey_receive(uint64_t from, const Hf__Survey *part);

/* Whether a signal or a debugger has stopped the rank. */
bool hf_sampling_is_stopped(const struct hf_rank *rank);

/* Adds the answer from a rank's progress thread to this node's share of a survey. `answer` is NULL if the rank can no
 * longer answer, so that no survey waits for it. */
void hf_sampling_take_answer(struct hf_rank *rank, const Hf__Inspection *answer);
