#include "tests/sim/safety.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/protocol/membership.h"

enum { VIEW_LIMIT = 128 };

static struct history {
    uint64_t views[VIEW_LIMIT]; /* masks, by number */
    uint64_t absent[VIEW_LIMIT];
    uint64_t number, ever_members;
    uint64_t evicted_by;
    uint64_t lease_until_ms; /* by the world's clock */
} histories[SMALL_WORLD];

void safety_reset(void)
{
    memset(histories, 0, (size_t)world.count * sizeof *histories);
}

uint64_t mask_of(const struct hf_view *view)
{
    uint64_t mask = 0;
    for (int place = 0; view && place < view->count; place++)
        mask |= bit(node_of(view->members[place]->id)->index);
    return mask;
}

static uint64_t mask_of_absent(const struct hf_view *view)
{
    uint64_t mask = 0;
    for (int i = 0; i < view->absent_count; i++)
        mask |= bit(node_of(view->members[view->count + i]->id)->index);
    return mask;
}

bool was_evicted(const struct node *node)
{
    return histories[node->index].evicted_by;
}

static bool has_lease(const struct node *node)
{
    return node->life == ALIVE && clock_of(node) < node->cluster->lease_until_ms;
}

/* Under the second rule, survivors may choose again a number that only nodes known to be dead had chosen. */
static void check_view(struct node *node, const struct hf_view *view)
{
    struct history *history = &histories[node->index];
    uint64_t absent = mask_of_absent(view), mask = mask_of(view) | absent;
    if (view->number < history->number || view->number >= VIEW_LIMIT)
        fail("node %d went from view %" PRIu64 " to %" PRIu64, node->index, history->number, view->number);
    trace(node, "has view %" PRIu64 ": %#" PRIx64 ", with %#" PRIx64 " absent", view->number, mask, absent);
    for (int i = 0; i < world.count; i++) {
        uint64_t theirs = histories[i].views[view->number];
        if (theirs && (theirs != mask || histories[i].absent[view->number] != absent) && world.nodes[i].life != DEAD)
            fail("nodes %d and %d have different views numbered %" PRIu64, node->index, i, view->number);
        if (absent & bit(i) && histories[i].number <= view->number && has_lease(&world.nodes[i]))
            fail("node %d takes node %d for absent, which has a lease", node->index, i);
        if (!(history->ever_members & ~mask & bit(i)))
            continue;
        histories[i].evicted_by |= bit(node->index);
        if (has_lease(&world.nodes[i]))
            fail("node %d evicted node %d, which has a lease", node->index, i);
    }
    history->views[history->number = view->number] = mask;
    history->absent[view->number] = absent;
    history->ever_members = mask;
}

/* An evicted node may go on only with a survivor that was never evicted, and had a lease when the last of the
 * evictors had died. */
static void check_revival(const struct node *node)
{
    uint64_t evictors = histories[node->index].evicted_by, last_death_ms = 0;
    for (int i = 0; i < world.count; i++) {
        if (evictors & bit(i) && world.nodes[i].life != DEAD)
            fail("node %d has a lease, and node %d has evicted it", node->index, i);
        if (evictors & bit(i))
            last_death_ms = HF_MAX(last_death_ms, world.nodes[i].died_ms);
    }
    for (int i = 0; i < world.count; i++) {
        if (i != node->index && !(evictors & bit(i)) && !(histories[i].evicted_by & evictors) &&
            histories[i].lease_until_ms >= last_death_ms) {
            histories[node->index].evicted_by = 0;
            return;
        }
    }
    fail("node %d went on after the side that evicted it had left", node->index);
}

void safety_check(struct node *node)
{
    struct history *history = &histories[node->index];
    const struct hf_view *view = hf_membership_view(node->cluster->membership);
    if (view && view->number != history->number)
        check_view(node, view);
    if (node->cluster->standing == HF_RUNNING && !has_lease(node))
        fail("node %d runs without a lease", node->index);
    if (!has_lease(node))
        return;
    for (int i = 0; i < world.count; i++)
        if (histories[i].absent[histories[i].number] & bit(node->index) && histories[i].number >= history->number &&
            world.nodes[i].life != DEAD)
            fail("node %d has a lease, and node %d takes it for absent", node->index, i);
    if (history->evicted_by)
        check_revival(node);
    history->lease_until_ms =
        world.now_ms + (node->cluster->lease_until_ms - clock_of(node)) * 1000 / node->clock_permille + 1;
}
