#include "daemon/cluster/forming.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "daemon/base/daemon.h"
#include "daemon/cluster/calls.h"
#include "daemon/cluster/nodes.h"
#include "daemon/net/network.h"
#include "daemon/protocol/membership.h"
#include "proto/cli/ranges.h"

#define STAGE(NAME) HF__INTRODUCTION__STAGE__##NAME

enum {
    ROUND_MS = 20,
    INTRODUCE_EVERY_MS = 200,
    HEARD_FOR_MS = 1500,
    /* How long a majority waits for the remaining daemons before it founds a cluster. One of them may turn out to be in
     * a running cluster, which should be joined instead. */
    STRAGGLER_WAIT_MS = 1000,
    QUIET_MS = 500,
    /* Join requests back off to this interval, so that many joining daemons do not swamp the member that they ask. */
    SLOWEST_ASKING_MS = 200,
    FOUNDING_LIMIT_MS = 3000,
    CATCHING_UP_LIMIT_MS = 120 * 1000,
    NAMESAKE_TIMEOUTS = 3,
};

struct acquaintance {
    Hf__Member *member;
    Hf__Introduction *word; /* the latest message in which that daemon described itself */
    uint64_t heard_ms;
};

static struct hf_map acquaintances;
static Hf__LastView *last;
static Hf__Founding *founding;
static bool forced;
static char *reason;     /* why the daemon waits, or NULL */
static uint64_t contact; /* the running member that this daemon asks to admit it */
static uint64_t coming_cluster, coming_era, asking_since_ms, next_asking_ms;
static uint64_t started_ms, next_introduction_ms, quorum_since_ms, view_since_ms, namesake_since_ms;
static struct hf_timer *timer;
static const struct hf_forming_listener *listener;

static const struct hf_view *own_view(void)
{
    return hf_membership_view(hf_daemon.cluster->membership);
}

const Hf__LastView *hf_forming_last_view(void)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    if (last->era == coming_era && last->cluster == coming_cluster && last->number == view->number)
        return last;
    Hf__LastView *now =
        HF_MESSAGE(LastView, last_view, .cluster = coming_cluster, .era = coming_era, .number = view->number);
    for (int place = 0; place < view->count; place++)
        *HF_APPEND(now->names, now->n_names) = view->members[place]->name;
    hf_message_free(last);
    last = hf_message_copy(now);
    free(now->names);
    return last;
}

static void introduce_to(const Hf__Member *member, bool wants_reply)
{
    const struct hf_cluster *cluster = hf_daemon.cluster;
    const struct hf_node *namesake = hf_nodes_find(member->name);
    Hf__Introduction *word = HF_MESSAGE(Introduction, introduction, .wants_reply = wants_reply, .last = last,
                                        .forced = forced, .is_seed = hf_calls_is_seed(hf_daemon.self->id),
                                        .node_timeout_ms = cluster->settings.node_timeout_ms,
                                        .pause_limit_ms = cluster->settings.pause_limit_ms);
    word->waits = cluster->patience != NULL;
    word->stage = !own_view()                                   ? STAGE(SEEKING)
                  : cluster->standing == HF_RUNNING             ? STAGE(RUNNING)
                  : cluster->standing == HF_FORMING && founding ? STAGE(FOUNDING)
                                                                : STAGE(PAUSED);
    Hf__Founding own_part = HF__FOUNDING__INIT;
    if (founding) {
        own_part = *founding;
        own_part.n_members *= word->stage == STAGE(FOUNDING) && founding->members[0]->id == hf_daemon.self->id;
        word->founding = &own_part;
    }
    if (namesake && hf_view_is_present(cluster->view, namesake->member->id) && namesake->member->id != member->id)
        word->namesake = namesake->member;
    hf_network_transmit(member->id, HF_MESSAGE(Packet, packet, .introduction = word), false);
}

static void introduce_to_all(void)
{
    next_introduction_ms = hf_now_ms() + INTRODUCE_EVERY_MS;
    HF_MAP_EACH (other, &acquaintances, struct acquaintance)
        introduce_to(other->member, true);
}

static void adopt_settings(const Hf__Introduction *word)
{
    struct hf_cluster_settings own = hf_daemon.cluster->settings;
    if (!word->node_timeout_ms)
        return;
    listener->adopt_patience(word->waits);
    if (own.node_timeout_ms == word->node_timeout_ms && own.pause_limit_ms == word->pause_limit_ms)
        return;
    hf_log("using the cluster's node timeout of %g s and pause limit of %g s, and not this daemon's",
           (double)word->node_timeout_ms / 1000, (double)word->pause_limit_ms / 1000);
    listener->adopt_settings((struct hf_cluster_settings){word->node_timeout_ms, word->pause_limit_ms});
}

static void found(const Hf__Founding *proposal)
{
    founding = hf_message_copy(proposal);
    coming_cluster = founding->cluster;
    coming_era = founding->era;
    struct hf_view *view = hf_view_first(founding->members, founding->n_members);
    hf_cluster_found(hf_daemon_cluster(), view);
    hf_view_release(view);
    /* Send the new cluster's first view to its other members now. They must have it before the first heartbeat, which
     * goes out at the end of this loop iteration. */
    introduce_to_all();
}

static bool is_of_own_cluster(const Hf__Introduction *word)
{
    return !last->cluster || !word->last->cluster || word->last->cluster == last->cluster;
}

static bool is_heard(uint64_t daemon)
{
    return hf_map_get(&acquaintances, daemon);
}

static void forget(uint64_t daemon)
{
    struct acquaintance *other = hf_map_remove(&acquaintances, daemon);
    if (!other)
        return;
    hf_message_free(other->member);
    hf_message_free(other->word);
    free(other);
}

static void forget_those_heard_before(uint64_t time_ms)
{
    uint64_t *silent = NULL;
    size_t count = 0;
    HF_MAP_EACH (other, &acquaintances, struct acquaintance)
        if (other->heard_ms < time_ms)
            *HF_APPEND(silent, count) = other->member->id;
    while (count)
        forget(silent[--count]);
    free(silent);
}

static bool names_this_daemon(const Hf__Founding *proposal)
{
    for (size_t i = 0; proposal && i < proposal->n_members; i++)
        if (proposal->members[i]->id == hf_daemon.self->id)
            return true;
    return false;
}

static void on_introduced(const Hf__Member *from, const Hf__Introduction *word)
{
    if (timer && !is_of_own_cluster(word) && !is_heard(from->id))
        hf_log("%s is in another cluster; to join that one, remove %s/cluster", from->name, hf_daemon.state_directory);
    if (word->wants_reply)
        introduce_to(from, false);
    if (!timer)
        return;
    forget(from->id);
    struct acquaintance other = {hf_message_copy(from), hf_message_copy(word), hf_now_ms()};
    hf_map_put(&acquaintances, from->id, hf_duplicate(&other, sizeof other));
    if (!own_view() && names_this_daemon(word->founding) && is_of_own_cluster(word)) {
        adopt_settings(word);
        found(word->founding);
    } else if (founding && hf_view_has(own_view(), from->id) && word->stage != STAGE(SEEKING) &&
               (!word->founding || word->founding->id != founding->id)) {
        listener->give_up("another daemon formed the cluster at the same moment", false);
    }
}

static void on_answered(const char *address, uint16_t port, const Hf__Member *daemon, int cause)
{
    hf_calls_answered(address, port, daemon, cause);
    if (daemon && daemon->id != hf_daemon.self->id)
        introduce_to(daemon, true);
}

/* Logs `text`, the reason why the daemon is waiting, unless it is unchanged or the daemon has only just started. Takes
 * ownership of `text`. */
static void say_why_waiting(char *text)
{
    static bool is_logged;
    is_logged &= reason && !strcmp(reason, text);
    free(reason);
    reason = text;
    if (!is_logged && (is_logged = hf_now_ms() - started_ms >= QUIET_MS))
        hf_log("%s", text);
}

const char *hf_forming_reason(void)
{
    return reason && hf_daemon.cluster->standing == HF_FORMING ? reason : "";
}

static const struct acquaintance *find_contact(void)
{
    const struct acquaintance *best = NULL;
    HF_MAP_EACH (other, &acquaintances, struct acquaintance)
        if (other->word->stage == STAGE(RUNNING) && is_of_own_cluster(other->word) &&
            (!best || other->member->id == contact))
            best = other;
    return best;
}

static void ask_to_join(void)
{
    uint64_t now_ms = hf_now_ms();
    if (now_ms < next_asking_ms)
        return;
    asking_since_ms = asking_since_ms ? asking_since_ms : now_ms;
    next_asking_ms = now_ms + HF_MIN((now_ms - asking_since_ms) / 10, SLOWEST_ASKING_MS);
    hf_cluster_join(hf_daemon_cluster(), hf_daemon.self, contact);
}

/* Keeps asking to join although every member is paused. This daemon may have been admitted already, and the members may
 * need it to regain a majority. */
static void keep_asking(void)
{
    HF_MAP_EACH (other, &acquaintances, struct acquaintance)
        if (!is_heard(contact) && other->word->stage == STAGE(PAUSED) && other->word->last->cluster == coming_cluster &&
            other->word->last->era == coming_era)
            contact = other->member->id;
    /* A member with this daemon's name must be evicted before this daemon can join. Restart the time limit on that,
     * since a paused cluster evicts no one. */
    namesake_since_ms = 0;
    ask_to_join();
}

static void join(const struct acquaintance *member)
{
    adopt_settings(member->word);
    contact = member->member->id;
    coming_cluster = member->word->last->cluster;
    coming_era = member->word->last->era;
    /* Give up if a member with this daemon's name (a `namesake`) stays for several node timeouts. That member is
     * another live node, since this node's previous daemon would have been evicted by then. */
    if (!member->word->namesake || !namesake_since_ms)
        namesake_since_ms = member->word->namesake ? hf_now_ms() : 0;
    else if (hf_now_ms() - namesake_since_ms > NAMESAKE_TIMEOUTS * member->word->node_timeout_ms + HEARD_FOR_MS)
        listener->give_up("the cluster has a running node of this name; give this one another with --name", true);
    ask_to_join();
}

static const Hf__LastView *newest_view(void)
{
    const Hf__LastView *newest = last;
    HF_MAP_EACH (other, &acquaintances, struct acquaintance) {
        const Hf__LastView *theirs = other->word->last;
        if (is_of_own_cluster(other->word) &&
            (theirs->era != newest->era ? theirs->era > newest->era : theirs->number > newest->number))
            newest = theirs;
    }
    return newest;
}

static bool has_a_say(const Hf__Member *member, const Hf__LastView *its, const Hf__LastView *newest)
{
    for (size_t i = 0; its->cluster == newest->cluster && i < newest->n_names; i++)
        if (!strcasecmp(newest->names[i], member->name))
            return true;
    return !newest->cluster && hf_calls_is_seed(member->id);
}

static bool comes_first(const Hf__Member *one, const Hf__Member *other)
{
    int order = strverscmp(one->name, other->name);
    return order ? order < 0 : one->id < other->id;
}

static void add_founder(Hf__Founding *proposal, Hf__Member *member)
{
    for (size_t i = 0; i < proposal->n_members; i++)
        if (!strcasecmp(proposal->members[i]->name, member->name))
            return;
    *HF_APPEND(proposal->members, proposal->n_members) = member;
}

/* Says which daemons are there, and which of the last members are not. The caller frees the text. */
static char *call_roll(const Hf__LastView *newest, const Hf__Founding *proposal)
{
    const char **here = hf_reallocate(NULL, proposal->n_members + newest->n_names, sizeof *here);
    const char **awaited = here + proposal->n_members;
    size_t count = 0;
    for (size_t i = 0; i < proposal->n_members; i++)
        here[i] = proposal->members[i]->name;
    for (size_t i = 0; i < newest->n_names; i++) {
        bool is_here = false;
        for (size_t k = 0; k < proposal->n_members; k++)
            is_here |= !strcasecmp(here[k], newest->names[i]);
        if (!is_here)
            awaited[count++] = newest->names[i];
    }
    char *some = hf_fold_names(here, proposal->n_members), *others = hf_fold_names(awaited, count);
    char *text = hf_format("here: %s%s%s", some, count ? "; awaited: " : "", others);
    free(some);
    free(others);
    free(here);
    return text;
}

static void explain_wait(const Hf__LastView *newest, const Hf__Founding *proposal, size_t present, size_t total)
{
    char *roll = call_roll(newest, proposal);
    char *trouble = hf_calls_trouble();
    char *count = newest->cluster || present
                      ? hf_format("%zu of its %zu %s are up, and it forms with %zu, or by --force", present, total,
                                  newest->cluster ? "last members" : "seeds", total / 2 + 1)
                      : hf_format("no seed has answered");
    say_why_waiting(
        hf_format("waiting for the cluster: %s%s%s; %s", count, trouble ? "; " : "", trouble ? trouble : "", roll));
    free(roll);
    free(trouble);
    free(count);
}

static void found_if_possible(void)
{
    const Hf__LastView *newest = newest_view();
    /* The era numbers each forming of the cluster, and the highest is the newest. It follows the wall clock, so that a
     * cluster formed with --force counts as newer than any earlier one, even one that its founder never heard of. */
    Hf__Founding *proposal = HF_MESSAGE(Founding, founding, .id = hf_random_id(),
                                        .cluster = newest->cluster ? newest->cluster : hf_random_id(),
                                        .era = HF_MAX(newest->era + 1, (uint64_t)time(NULL)));
    bool own_say = has_a_say(hf_daemon.self, last, newest), leads = own_say || forced;
    const char *paused = NULL;
    add_founder(proposal, hf_daemon.self);
    HF_MAP_EACH (other, &acquaintances, struct acquaintance) {
        const Hf__Introduction *word = other->word;
        if (!is_of_own_cluster(word)) {
            /* Form no cluster without --force if a daemon named by --join is in another cluster than the one in this
             * node's state file. Only an administrator knows which cluster is the right one. */
            leads &= forced || !hf_calls_is_seed(other->member->id);
            continue;
        }
        if (word->stage != STAGE(SEEKING)) {
            leads &= forced && word->stage == STAGE(PAUSED);
            paused = word->stage == STAGE(PAUSED) ? other->member->name : paused;
            continue;
        }
        bool say = has_a_say(other->member, word->last, newest);
        if (say)
            add_founder(proposal, other->member);
        if (word->forced != forced)
            leads &= forced;
        else if (forced || (say && (newest->cluster || word->is_seed)))
            leads &= comes_first(hf_daemon.self, other->member);
    }
    size_t present = proposal->n_members - !own_say;
    size_t total = newest->cluster ? newest->n_names : HF_MAX(hf_calls_seed_count(), 1);
    bool may = leads && (forced || 2 * present > total);
    quorum_since_ms = !may ? 0 : quorum_since_ms ? quorum_since_ms : hf_now_ms();
    if (may && (hf_calls_all_answered() || hf_now_ms() - quorum_since_ms >= STRAGGLER_WAIT_MS))
        found(proposal);
    else if (!forced && paused)
        say_why_waiting(hf_format("waiting for the cluster: %s has lost touch with its other members", paused));
    else if (!forced && 2 * present <= total)
        explain_wait(newest, proposal, present, total);
    free(proposal->members);
}

static void await_lease(void)
{
    uint64_t limit_ms =
        (founding ? FOUNDING_LIMIT_MS : CATCHING_UP_LIMIT_MS) + hf_daemon.cluster->settings.node_timeout_ms / 3;
    view_since_ms = view_since_ms ? view_since_ms : hf_now_ms();
    if (hf_now_ms() - view_since_ms > limit_ms)
        listener->give_up("the other daemons did not all answer", false);
}

static void go_round(HF_UNUSED void *data)
{
    if (hf_daemon.cluster->standing != HF_FORMING) {
        forget_those_heard_before(UINT64_MAX);
        return;
    }
    hf_timer_start(&timer, ROUND_MS, go_round, NULL);
    forget_those_heard_before(hf_now_ms() - HF_MIN(hf_now_ms(), HEARD_FOR_MS));
    if (hf_now_ms() >= next_introduction_ms)
        introduce_to_all();
    const struct acquaintance *member = find_contact();
    if (own_view()) {
        await_lease();
    } else if (member) {
        join(member);
    } else {
        if (contact)
            keep_asking();
        hf_calls_make();
        found_if_possible();
    }
}

void hf_forming_start(const struct hf_endpoint *seeds, size_t seed_count, bool force, Hf__LastView *saved,
                      const struct hf_forming_listener *given)
{
    static const struct hf_network_greeter greeter = {on_answered, on_introduced};
    last = saved ? saved : last;
    forced = force;
    listener = given;
    started_ms = hf_now_ms();
    hf_network_set_greeter(&greeter);
    hf_calls_start(seeds, seed_count, is_heard);
    go_round(NULL);
}

void hf_forming_serialize(struct hf_archive *archive)
{
    HF_ARCHIVE(archive, coming_cluster, coming_era);
    HF_ARCHIVE_MESSAGE(archive, last, last_view);
    HF_ARCHIVE_MESSAGE(archive, founding, founding);
}
