#include "daemon/protocol/directory.h"

#include <stdlib.h>

#include "daemon/protocol/broadcast.h"
#include "daemon/protocol/rounds.h"

enum { DIRECTORY_FORMAT = 1 };

#define CHANGE(CASE, ...) \
    HF_MESSAGE(DirectoryChange, directory_change, .body_case = HF__DIRECTORY_CHANGE__BODY_##CASE, __VA_ARGS__)

static void publish(struct hf_cluster *cluster, Hf__DirectoryChange *change)
{
    hf_broadcast_publish(cluster->whole, HF_MESSAGE(Fact, fact, .topic = HF_DIRECTORY_TOPIC,
                                                    .body_case = HF__FACT__BODY_DIRECTORY, .directory = change));
}

void hf_directory_open(struct hf_cluster *cluster, uint64_t label, struct hf_runs founders, const Hf__Fact *first)
{
    hf_map_put(&cluster->first_facts, first->topic, hf_message_copy(first));
    publish(cluster,
            CHANGE(OPEN, .open = HF_MESSAGE(Listing, listing, .id = first->topic, .label = label, HF_GROUP(founders))));
}

static void publish_addition(struct hf_cluster *cluster, uint64_t *ids, size_t count, struct hf_runs members)
{
    if (count && members.count)
        publish(cluster, CHANGE(ADD, .add = HF_MESSAGE(Addition, addition, .n_scopes = count, .scopes = ids,
                                                       HF_GROUP(members))));
}

void hf_directory_add(struct hf_cluster *cluster, uint64_t id, struct hf_runs members)
{
    const Hf__Listing *listing = hf_map_get(&cluster->listings, id);
    struct hf_runs lacking = {0};
    HF_RUNS_EACH (run, members)
        if (listing && !hf_runs_cover(HF_RUNS_OF(listing), run.first, run.end - run.first))
            hf_runs_add(&lacking, run.first, run.end - run.first);
    publish_addition(cluster, &id, 1, lacking);
    hf_runs_clear(&lacking);
}

void hf_directory_close(struct hf_cluster *cluster, uint64_t id)
{
    publish(cluster, CHANGE(CLOSE, .close = id));
}

void hf_directory_join(struct hf_cluster *cluster, uint64_t id)
{
    hf_directory_add(cluster, id, (struct hf_runs){(uint32_t[]){hf_view_serial(cluster->view, cluster->self), 1}, 2});
}

void hf_directory_join_all(struct hf_cluster *cluster)
{
    if (cluster->scopes.count == cluster->listings.count)
        return;
    uint64_t *ids = NULL;
    size_t count = 0;
    HF_MAP_EACH (listing, &cluster->listings, Hf__Listing)
        if (!hf_map_get(&cluster->scopes, listing->id))
            *HF_APPEND(ids, count) = listing->id;
    publish_addition(cluster, ids, count,
                     (struct hf_runs){(uint32_t[]){hf_view_serial(cluster->view, cluster->self), 1}, 2});
    free(ids);
}

bool hf_listing_has(const struct hf_cluster *cluster, const Hf__Listing *listing, uint64_t node)
{
    return hf_view_has(cluster->view, node) &&
           hf_runs_cover(HF_RUNS_OF(listing), hf_view_serial(cluster->view, node), 1);
}

struct hf_scope *hf_directory_scope_for(const struct hf_cluster *cluster, const Hf__ScopeTag *tag, bool *is_closed)
{
    struct hf_scope *scope = hf_map_get(&cluster->scopes, tag->id);
    *is_closed = !scope && !hf_map_get(&cluster->listings, tag->id) &&
                 hf_broadcast_has(cluster->whole, HF_DIRECTORY_TOPIC, tag->opener, tag->opened);
    return scope && scope->listing->size >= tag->size ? scope : NULL;
}

/* Creates or updates the local hf_scope for a listing. Returns NULL if this daemon is not a member of the scope. */
static struct hf_scope *follow(struct hf_cluster *cluster, const Hf__Listing *listing)
{
    if (!hf_listing_has(cluster, listing, cluster->self))
        return NULL;
    struct hf_scope *scope = hf_map_get(&cluster->scopes, listing->id);
    if (!scope) {
        hf_map_put(&cluster->scopes, listing->id, scope = hf_scope_new(cluster, listing));
        bool is_founder = hf_runs_cover((struct hf_runs){listing->founders, listing->n_founders},
                                        hf_view_serial(cluster->view, cluster->self), 1);
        scope->first_view = is_founder ? 0 : UINT64_MAX;
    }
    hf_scope_update(scope);
    return scope;
}

static bool names_members(const struct hf_cluster *cluster, struct hf_runs members)
{
    return hf_runs_valid(members, cluster->view->last_serial + 1);
}

static void open_scope(struct hf_cluster *cluster, const Hf__Fact *fact)
{
    Hf__Listing given = *fact->directory->open;
    if (hf_map_get(&cluster->listings, given.id) || !names_members(cluster, HF_RUNS_OF(&given)))
        return;
    given.founders = given.group;
    given.n_founders = given.n_group;
    given.size = (uint32_t)hf_runs_size(HF_RUNS_OF(&given));
    given.opener = fact->origin;
    given.opened = fact->number;
    Hf__Listing *listing = hf_message_copy(&given);
    hf_map_put(&cluster->listings, listing->id, listing);
    struct hf_scope *scope = follow(cluster, listing);
    if (scope && fact->view == cluster->view->number)
        hf_rounds_begin_afresh(scope);
    Hf__Fact *first = hf_map_remove(&cluster->first_facts, listing->id);
    if (first && scope)
        hf_broadcast_publish(scope, first);
    hf_message_free(first);
}

static void add_members(struct hf_cluster *cluster, Hf__Listing *listing, struct hf_runs added)
{
    struct hf_runs members = HF_RUNS_OF(listing);
    HF_RUNS_EACH (run, added)
        hf_runs_insert(&members, run.first, run.end - run.first);
    uint32_t size_before = listing->size;
    listing->group = members.values;
    listing->n_group = members.count;
    listing->size = (uint32_t)hf_runs_size(members);
    struct hf_scope *scope = listing->size > size_before ? follow(cluster, listing) : NULL;
    if (scope)
        cluster->actions->scope_grew(cluster->context, scope);
}

static void close_scope(struct hf_cluster *cluster, uint64_t id)
{
    struct hf_scope *scope = hf_map_get(&cluster->scopes, id);
    if (scope) {
        cluster->actions->scope_closing(cluster->context, scope);
        hf_scope_free(hf_map_remove(&cluster->scopes, id));
    }
    hf_message_free(hf_map_remove(&cluster->listings, id));
}

void hf_directory_apply(struct hf_cluster *cluster, const Hf__Fact *fact)
{
    const Hf__DirectoryChange *change = fact->directory;
    if (change->body_case == HF__DIRECTORY_CHANGE__BODY_OPEN) {
        open_scope(cluster, fact);
    } else if (change->body_case == HF__DIRECTORY_CHANGE__BODY_CLOSE) {
        close_scope(cluster, change->close);
    } else if (change->body_case == HF__DIRECTORY_CHANGE__BODY_ADD && names_members(cluster, HF_RUNS_OF(change->add))) {
        for (size_t i = 0; i < change->add->n_scopes; i++) {
            Hf__Listing *listing = hf_map_get(&cluster->listings, change->add->scopes[i]);
            if (listing)
                add_members(cluster, listing, HF_RUNS_OF(change->add));
        }
    }
}

ProtobufCBinaryData hf_directory_save(const struct hf_cluster *cluster)
{
    Hf__Directory *directory = HF_MESSAGE(Directory, directory, .format = DIRECTORY_FORMAT);
    HF_MAP_EACH (listing, &cluster->listings, Hf__Listing)
        *HF_APPEND(directory->listings, directory->n_listings) = listing;
    ProtobufCBinaryData saved = hf_message_encode(directory);
    free(directory->listings);
    return saved;
}

void hf_directory_load(struct hf_cluster *cluster, ProtobufCBinaryData saved)
{
    Hf__Directory *directory = hf_message_decode(&hf__directory__descriptor, saved);
    for (size_t i = 0; directory && directory->format == DIRECTORY_FORMAT && i < directory->n_listings; i++) {
        const Hf__Listing *given = directory->listings[i];
        if (hf_map_get(&cluster->listings, given->id) || !names_members(cluster, HF_RUNS_OF(given)))
            continue;
        Hf__Listing *listing = hf_message_copy(given);
        hf_map_put(&cluster->listings, listing->id, listing);
        follow(cluster, listing);
    }
    hf_message_free(directory);
}

void hf_directory_free(struct hf_cluster *cluster)
{
    HF_MAP_EACH (scope, &cluster->scopes, struct hf_scope)
        hf_scope_free(scope);
    HF_MAP_EACH (listing, &cluster->listings, Hf__Listing)
        hf_message_free(listing);
    HF_MAP_EACH (first, &cluster->first_facts, Hf__Fact)
        hf_message_free(first);
    hf_map_clear(&cluster->scopes);
    hf_map_clear(&cluster->listings);
    hf_map_clear(&cluster->first_facts);
}
