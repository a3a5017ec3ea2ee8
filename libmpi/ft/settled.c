#include "libmpi/ft/settled.h"

#include <stdlib.h>

#include "proto/wire/connected.h"

/* A communicator's group, as the daemon wants it. It has no runs if its agreements cannot be settled. */
struct members {
    struct hf_comm_part part;
    uint32_t run_values, runs[HF_SETTLED_RUN_VALUES];
};

/* The same as in the mailbox, but in this process's numbering, and still there after a restore. */
static struct hf_settled kept[HF_SETTLED_SLOTS];

static void release(struct hf_comm_part *part)
{
    free(part);
}

static struct members *members_of(struct hf_comm *comm)
{
    if (HF_LIKELY(comm->parts[HF_PART_MEMBERS]))
        return (struct members *)comm->parts[HF_PART_MEMBERS];
    struct members *members = hf_allocate(sizeof *members);
    struct hf_runs runs = hf_comm_runs(comm);
    bool fits = !comm->inter && runs.count <= HF_COUNT_OF(members->runs);
    HF_RUNS_EACH (run, runs)
        fits &= !hf_is_foreign(run.first);
    if (fits)
        memcpy(members->runs, runs.values, (members->run_values = (uint32_t)runs.count) * sizeof *runs.values);
    hf_runs_clear(&runs);
    members->part.release = release;
    comm->parts[HF_PART_MEMBERS] = &members->part;
    return members;
}

bool hf_comm_may_settle(struct hf_comm *comm)
{
    return members_of(comm)->run_values;
}

void hf_comm_never_settle(struct hf_comm *comm)
{
    members_of(comm)->run_values = 0;
}

static struct hf_settled *find(const struct members *members)
{
    for (struct hf_settled *each = kept; each < kept + HF_SETTLED_SLOTS; each++)
        if (each->run_values == members->run_values &&
            !memcmp(each->runs, members->runs, members->run_values * sizeof *members->runs))
            return each;
    return NULL;
}

/* A hash beside its complement, so that the or of several marks equals each of them only if they are all alike. */
static uint64_t mark_of(const struct hf_settled *last)
{
    uint32_t hash = last ? (uint32_t)(hf_agreement_id(last->context, last->sequence) >> 32) : 0;
    return (uint64_t)hash << 32 | ~hash;
}

uint64_t hf_settled_mark(struct hf_comm *comm)
{
    return mark_of(find(members_of(comm)));
}

void hf_settled_keep(struct hf_comm *comm, const struct hf_vote *result, uint64_t own_mark, uint64_t all_marks)
{
    static unsigned next_slot;
    const struct members *members = members_of(comm);
    struct hf_settled *slot = find(members);
    bool all_have_it = slot && own_mark == all_marks && own_mark == mark_of(slot);
    if (!slot)
        slot = &kept[next_slot++ % HF_SETTLED_SLOTS];
    unsigned index = (unsigned)(slot - kept);
    if (hf_daemon_withdraw_settled(index) && !all_have_it)
        hf_daemon_send_settled(slot);
    slot->context = result->context;
    slot->sequence = result->sequence;
    slot->cleared_bits = result->cleared_bits;
    slot->new_context = result->new_context;
    memcpy(slot->runs, members->runs, (slot->run_values = members->run_values) * sizeof *slot->runs);
    /* The daemon looks in the mailbox whenever it writes a notice there. It may have done so too early. */
    hf_comm_update_failed(comm);
    bool is_late = !hf_daemon_offer_settled(index, slot) || comm->failed_count || comm->collective->revoked ||
                   comm->collective->given_up_from != UINT64_MAX;
    if (is_late && hf_daemon_withdraw_settled(index))
        hf_daemon_send_settled(slot);
}

void hf_settled_hand_over_all(void)
{
    for (const struct hf_settled *each = kept; each < kept + HF_SETTLED_SLOTS; each++)
        if (each->run_values)
            hf_daemon_send_settled(each);
}
