#include "daemon/record/record.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/record/finalize.h"
#include "daemon/record/journal.h"
#include "daemon/record/outcome.h"
#include "daemon/record/policy.h"
#include "daemon/record/requests.h"
#include "daemon/record/restart.h"
#include "daemon/record/roster.h"
#include "daemon/record/snapshots.h"
#include "daemon/record/versions.h"
#include "daemon/record/world.h"
#include "proto/wire/input.h"

enum { RECORD_FORMAT = 1 };

#define FACT(NAME) HF__JOB_FACT__BODY_##NAME

Hf__Record *hf_record_create(uint64_t id, uint64_t origin, const Hf__JobFact *fact, struct hf_effects *effects)
{
    const Hf__JobCreated *created = fact->created;
    Hf__JobSpec spec = *created->spec;
    spec.input.len = 0;
    Hf__Record *record = hf_message_copy(
        HF_MESSAGE(Record, record, .format = RECORD_FORMAT, .id = id, .spec = &spec, .hosts = created->hosts,
                   .universe_size = created->universe_size, .owner = created->owner, .secret = created->secret,
                   .number = created->number, .gateway = created->gateway, .started_ms = fact->time_ms,
                   .recoveries = HF_MESSAGE(Recoveries, recoveries, ),
                   .sink = HF_MESSAGE(Attached, attached, .node = created->sink ? created->sink : origin),
                   .kept_input = created->spec->input,
                   .kept_input_is_whole = spec.input_is_whole || (spec.detach && !spec.input_is_missing)));
    hf_snapshots_create(record);
    struct hf_step step = {.record = record, .time_ms = fact->time_ms, .effects = effects};
    const Hf__Roster *roster = record->snapshots->roster;
    record->world_size = hf_launch_size(roster ? roster->layout : created->launch);
    hf_roster_launch(&step, roster, created->launch);
    record->confirmed_procs = record->proc_count;
    HF_EMIT(&step, APPEARED, );
    return record;
}

bool hf_record_is_whole(const Hf__Record *record)
{
    return record->format == RECORD_FORMAT && record->spec && record->owner && record->recoveries &&
           record->snapshots && record->snapshots->sum && record->sink && record->n_worlds && record->n_spans;
}

Hf__Record *hf_record_load(uint64_t id, ProtobufCBinaryData saved, struct hf_effects *effects)
{
    Hf__Record *record = hf_message_decode(&hf__record__descriptor, saved);
    if (!record || record->id != id || !hf_record_is_whole(record)) {
        hf_message_free(record);
        return NULL;
    }
    struct hf_step step = {.record = record, .effects = effects};
    /* Emit LAUNCHED only for the processes whose launch is not yet confirmed. A launch is confirmed only once the
     * daemons of all its nodes have the record, and this daemon has only now got it, so no confirmed process runs
     * here. */
    if (record->confirmed_procs < record->proc_count)
        HF_EMIT(&step, LAUNCHED, .first = record->confirmed_procs,
                .count = record->proc_count - record->confirmed_procs);
    for (size_t i = 0; i < record->n_events; i++)
        HF_EMIT(&step, EVENT, .message = record->events[i]);
    HF_EMIT(&step, APPEARED, );
    if (record->finished)
        HF_EMIT(&step, FINISHED, );
    return record;
}

uint64_t hf_record_running_ms(const Hf__Record *record, uint64_t now_ms)
{
    uint64_t until_ms = record->is_parked ? record->parked_at_ms : record->finished ? record->ended_ms : now_ms;
    return until_ms - HF_MIN(until_ms, record->started_ms + record->parked_ms);
}

Hf__HostList *hf_record_hosts(const Hf__Record *record)
{
    Hf__HostList *hosts = hf_message_decode(&hf__host_list__descriptor, record->hosts);
    return hosts ? hosts : HF_NEW_MESSAGE(HostList, host_list, );
}

static void apply_decision(struct hf_step *step, const Hf__Decision *decision)
{
    Hf__Record *record = step->record;
    if (decision->number <= record->decisions)
        return;
    record->decisions = decision->number;
    Hf__Decision kept = *decision;
    kept.launch = NULL;
    hf_message_free(record->unconfirmed);
    record->unconfirmed = hf_message_copy(&kept);
    if (!record->finished)
        hf_worlds_forget(step, HF_PROCS_OF(decision, past_worlds));
    if (decision->restart)
        hf_restart_apply(step, decision->launch);
    else if (decision->snapshot)
        hf_snapshots_apply(step, decision->snapshot);
    else if (!decision->ending)
        hf_requests_decide(step, decision);
    else if (!record->finished)
        hf_policy_ending(step, decision->ending);
}

static void apply_confirmation(struct hf_step *step, uint64_t number)
{
    Hf__Record *record = step->record;
    if (!record->unconfirmed || number != record->decisions)
        return;
    record->confirmed_procs = record->proc_count;
    hf_versions_confirm(record);
    HF_EMIT(step, CONFIRMED, .message = record->unconfirmed);
    hf_message_free(record->unconfirmed);
    record->unconfirmed = NULL;
}

static void move_sink(struct hf_step *step, const Hf__Attached *attached)
{
    Hf__Record *record = step->record;
    if (attached->to_log && !record->has_log) {
        record->has_log = true;
        HF_EMIT(step, FIRST_LOG_FILE, );
    }
    if (attached->generation < record->sink->generation ||
        (attached->generation == record->sink->generation && attached->node < record->sink->node))
        return;
    hf_message_free(record->sink);
    record->sink = hf_message_copy(attached);
    HF_EMIT(step, SINK_MOVED, );
}

static void keep_input(Hf__Record *record, const Hf__Input *piece)
{
    ProtobufCBinaryData *kept = &record->kept_input;
    record->kept_input_is_whole |= !piece->data.len && piece->offset == kept->len;
    if (kept->len >= HF_KEPT_INPUT_BYTES || piece->offset > kept->len || kept->len - piece->offset >= piece->data.len)
        return;
    kept->len = piece->offset + piece->data.len;
    kept->data = hf_make_room(kept->data, kept->len, 1);
    memcpy(kept->data + piece->offset, piece->data.data, piece->data.len);
}

/* Adds `more` to a sorted set of ids. Returns whether the set grew. */
static bool add_to_sorted(uint32_t **ids, size_t *count, struct hf_procs more)
{
    struct hf_procs set = {*ids, *count};
    hf_procs_unite(&set, more);
    bool has_grown = set.count > *count;
    *ids = set.ids;
    *count = set.count;
    return has_grown;
}

static void report_hang(struct hf_step *step, const Hf__HangReport *report)
{
    Hf__Record *record = step->record;
    bool is_news =
        add_to_sorted(&record->reported_deadlocked, &record->n_reported_deadlocked, HF_PROCS_OF(report, deadlocked));
    is_news |= add_to_sorted(&record->reported_stopped, &record->n_reported_stopped, HF_PROCS_OF(report, stopped));
    for (size_t i = 0; is_news && i < report->n_lines; i++)
        hf_outcome_warn(step, report->lines[i]);
}

static void note_network(struct hf_step *step, struct hf_proc proc, const Hf__NetworkNote *note)
{
    if (!note->is_fallback)
        hf_journal_network(step, proc, note->text);
    else if (!step->record->reported_fallback)
        hf_outcome_warn(step, note->text);
    step->record->reported_fallback |= note->is_fallback;
}

static void apply_to_procs(struct hf_step *step, struct hf_proc proc, const Hf__JobFact *fact)
{
    if (fact->body_case == FACT(CRASH))
        hf_outcome_crashed(step, proc, fact->crash);
    if (fact->body_case == FACT(MISSED_BY) || fact->body_case == FACT(MISSED_BY_AGREEMENT))
        hf_outcome_missed(
            step, proc,
            hf_record_proc(step->record, fact->body_case == FACT(MISSED_BY) ? fact->missed_by : UINT32_MAX));
    switch (proc.state->forgotten ? FACT(_NOT_SET) : fact->body_case) {
    case FACT(ARRIVED):
        hf_requests_arrived(step, proc, fact->arrived->text);
        break;
    case FACT(FINALIZED):
        hf_finalize_apply(step, proc, fact->finalized);
        break;
    case FACT(LOST):
        hf_policy_lost(step, proc, fact->lost->text);
        break;
    case FACT(ABORTED):
        hf_policy_aborted(step, proc, fact->aborted);
        break;
    case FACT(EXITED):
        hf_policy_exited(step, proc, fact->exited);
        break;
    case FACT(DRAINED):
        hf_policy_drained(step, proc);
        break;
    case FACT(NETWORK):
        note_network(step, proc, fact->network);
        break;
    case FACT(DISCONNECTED):
        hf_change_world(hf_proc_original(proc).world)->disconnected = true;
        break;
    default:
        break;
    }
}

static void add_usage(Hf__Record *record, const Hf__JobFact *drained)
{
    /* The fact may come twice. */
    struct hf_proc first = hf_record_proc(record, drained->n_group ? drained->group[0] : UINT32_MAX);
    record->cpu_ms += first.count && !first.state->drained ? drained->cpu_ms : 0;
    record->peak_bytes = HF_MAX(record->peak_bytes, drained->peak_bytes);
}

static void apply_while_running(struct hf_step *step, uint64_t origin, const Hf__JobFact *fact)
{
    Hf__Record *record = step->record;
    switch (fact->body_case) {
    case FACT(USES_MPI):
        if (!record->uses_mpi)
            hf_policy_uses_mpi(step);
        break;
    case FACT(ENDING):
        hf_policy_ending(step, fact->ending);
        break;
    case FACT(NODE_LOST):
        hf_policy_node_lost(step, HF_RUNS_OF(fact), fact->node_lost->text);
        break;
    case FACT(SIGNAL):
        if (fact->signal == SIGSTOP || fact->signal == SIGTSTP || fact->signal == SIGCONT)
            record->stopped = fact->signal != SIGCONT;
        break;
    case FACT(SHUTTING_DOWN):
        record->node_is_stopping = true;
        break;
    case FACT(INPUT):
        keep_input(record, fact->input);
        break;
    case FACT(MET):
        add_to_sorted(&record->met, &record->n_met, (struct hf_procs){(uint32_t[]){fact->met}, 1});
        break;
    case FACT(HELD):
        hf_versions_note_fetched(record, origin, fact->held);
        break;
    case FACT(LEAVING):
        hf_versions_note_leaving(record, origin);
        break;
    case FACT(STAYING):
        hf_versions_note_staying(record, origin);
        break;
    case FACT(WARNING):
        hf_outcome_warn(step, fact->warning);
        break;
    case FACT(HANG_REPORT):
        report_hang(step, fact->hang_report);
        break;
    case FACT(SNAPSHOT_WANTED):
        hf_snapshots_want(step, fact->snapshot_wanted);
        break;
    case FACT(SNAPSHOT_REPORT):
        hf_snapshots_report(record, fact->snapshot_report);
        break;
    case FACT(UNPARKED):
        record->parked_ms += record->is_parked ? step->time_ms - HF_MIN(step->time_ms, record->parked_at_ms) : 0;
        record->is_parked = false;
        break;
    case FACT(START_FAILED):
        hf_restart_elsewhere(step, fact->start_failed);
        break;
    default:
        if (fact->body_case == FACT(DRAINED))
            add_usage(record, fact);
        HF_RUNS_EACH (run, HF_RUNS_OF(fact))
            HF_EACH_RUN_TO_CHANGE (proc, step, run.first, run.end)
                apply_to_procs(step, proc, fact);
    }
}

void hf_record_apply(Hf__Record *record, uint64_t origin, const Hf__JobFact *fact, struct hf_effects *effects)
{
    struct hf_step step = {.record = record, .time_ms = fact->time_ms, .effects = effects};
    hf_journal_fact(&step, fact);
    switch (fact->body_case) {
    case FACT(ATTACHED):
        move_sink(&step, fact->attached);
        break;
    case FACT(JOB_REQUEST):
        hf_requests_add(record, fact->job_request);
        break;
    case FACT(DECISION):
        apply_decision(&step, fact->decision);
        break;
    case FACT(CONFIRMED):
        apply_confirmation(&step, fact->confirmed);
        break;
    case FACT(RESTARTING):
        hf_restart_follow(&step, fact->restarting);
        break;
    default:
        if (!record->finished)
            apply_while_running(&step, origin, fact);
    }
    hf_step_end(&step);
}

void hf_record_finish_if_drained(Hf__Record *record, uint64_t time_ms, struct hf_effects *effects)
{
    if (record->finished || record->undrained_count || (record->restarting && !record->ending))
        return;
    struct hf_step step = {.record = record, .time_ms = time_ms, .effects = effects};
    record->finished = true;
    record->ended_ms = HF_MAX(time_ms, record->started_ms);
    free(record->kept_input.data);
    record->kept_input = (ProtobufCBinaryData){0};
    hf_versions_drop(record);
    hf_journal_ended(&step);
    HF_EMIT(&step, FINISHED, );
}
