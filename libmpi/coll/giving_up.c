#include "libmpi/coll/giving_up.h"

#include "libmpi/client/ulfm.h"
#include "proto/base/crash_point.h"

enum { REMEMBERED_RUNS = 128 };

/* For each recently started persistent collective, even a freed one, the id of its latest run (MPI_Start). When this
 * rank gives up collectives after a failure, it lists these runs as ones that may still finish. If a collective has
 * dropped out of this array, all its runs fail, which may be needless but never leaves a rank waiting. */
static struct started_run {
    uint64_t context, id;
} started[REMEMBERED_RUNS];
static size_t next_slot;

static bool same_collective(uint64_t run, uint64_t other)
{
    return run >> 32 == other >> 32;
}

static bool is_later(uint64_t run, uint64_t other)
{
    return (int32_t)(uint32_t)(run - other) > 0;
}

static const uint64_t *find_collective(const uint64_t *runs, size_t count, uint64_t run)
{
    for (size_t i = 0; i < count; i++)
        if (same_collective(runs[i], run))
            return &runs[i];
    return NULL;
}

static struct started_run *slot_of(const struct hf_schedule *schedule)
{
    struct started_run *slot = &started[schedule->started_slot];
    return slot->context == schedule->comm->context && same_collective(slot->id, hf_run_id(schedule)) ? slot : NULL;
}

void hf_run_note_started(struct hf_schedule *schedule)
{
    if (!slot_of(schedule))
        schedule->started_slot = next_slot++ % REMEMBERED_RUNS;
    started[schedule->started_slot] = (struct started_run){schedule->comm->context, hf_run_id(schedule)};
}

void hf_run_note_failed(struct hf_schedule *schedule)
{
    struct started_run *slot = slot_of(schedule);
    if (slot)
        slot->id = (uint64_t)schedule->tag << 32 | (uint32_t)(schedule->runs - 1);
}

bool hf_run_is_spared(const struct hf_schedule *schedule)
{
    const struct hf_inbox *inbox = schedule->comm->collective;
    const uint64_t *last = find_collective(inbox->spared_runs, inbox->spared_count, hf_run_id(schedule));
    return last && !is_later(hf_run_id(schedule), *last);
}

/* Records that some rank gave up a communicator's collectives from number `first_collective` on. `inbox` holds that
 * communicator's state for collectives. `runs` lists the latest MPI_Start of each persistent collective at that rank: a
 * start may finish only if every rank that gave up had made it. Returns whether more must now fail than before. */
static bool narrow(struct hf_inbox *inbox, uint64_t first_collective, const uint64_t *runs, size_t run_count)
{
    bool narrowed = first_collective < inbox->given_up_from;
    if (inbox->given_up_from == UINT64_MAX && run_count) {
        inbox->spared_runs = hf_duplicate(runs, run_count * sizeof *runs);
        inbox->spared_count = run_count;
    }
    inbox->given_up_from = HF_MIN(inbox->given_up_from, first_collective);
    for (size_t i = inbox->spared_count; i--;) {
        const uint64_t *theirs = find_collective(runs, run_count, inbox->spared_runs[i]);
        if (theirs && !is_later(inbox->spared_runs[i], *theirs))
            continue;
        inbox->spared_runs[i] = theirs ? *theirs : inbox->spared_runs[--inbox->spared_count];
        narrowed = true;
    }
    hf_state.faults_seen = true;
    if (narrowed && inbox->owner)
        hf_schedules_interrupt(inbox->owner);
    return narrowed;
}

void hf_give_up_from(struct hf_comm *comm, uint64_t first_collective)
{
    uint64_t runs[REMEMBERED_RUNS];
    size_t run_count = 0;
    for (size_t i = 0; i < REMEMBERED_RUNS; i++)
        if (started[i].context == comm->context)
            runs[run_count++] = started[i].id;
    if (comm->collective->revoked || !narrow(comm->collective, first_collective, runs, run_count))
        return;
    HF_CRASH_POINT("collective.giving_up");
    struct hf_revocation revocation = {.context = comm->context,
                                       .collectives_only = true,
                                       .first_collective = first_collective,
                                       .spared_runs = runs,
                                       .spared_count = run_count};
    hf_daemon_revoke(&revocation, hf_comm_runs(comm));
}

void hf_schedules_give_up(struct hf_comm *comm)
{
    hf_give_up_from(comm, comm->collectives_made);
}

void hf_schedules_note_given_up(const struct hf_revocation *notice)
{
    struct hf_inbox *inbox = hf_inbox_for(notice->context + HF_CONTEXT_COLLECTIVE);
    if (inbox)
        narrow(inbox, notice->first_collective, notice->spared_runs, notice->spared_count);
}
