#include "launcher/mpiexec/host_list.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "proto/base/map.h"
#include "proto/cli/ranges.h"
#include "proto/cli/text_file.h"
#include "proto/cli/usage.h"
#include "proto/layout/control_block.h"
#include "proto/wire/message.h"
#include "proto/wire/policy.h"
#include "proto/wire/socket.h"

#define SPACES " \t\v\f\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"

enum { NAME_LIMIT = 300, ENTRY_LIMIT = 1 << 20 };

struct counts {
    uint32_t slots, most;
};

/* Returns the one shared copy of a host name, ignoring letter case. The daemons compare names exactly, so each host
 * must have a single spelling. The copy keeps the first spelling seen, unless `binding` is set: it then takes
 * `name`'s. */
static char *shared_name(const char *name, bool binding)
{
    static struct hf_map names;
    uint64_t key = hf_hash_name(name);
    char *known;
    while ((known = hf_map_get(&names, key)) && strcasecmp(known, name))
        key++;
    if (!known && names.count == HF_HOST_LIMIT)
        hf_usage_error("there are more than %d hosts", HF_HOST_LIMIT);
    if (!known)
        hf_map_put(&names, key, known = hf_format("%s", name));
    if (binding)
        memcpy(known, name, strlen(known));
    return known;
}

Hf__Host *hf_host_list_append(struct hf_host_list *list, const char *name, uint32_t slots)
{
    Hf__Host *host = HF_MESSAGE(Host, host, .name = shared_name(name, list->spelled_exactly), .slots = slots);
    return *HF_APPEND(list->hosts, list->count) = hf_duplicate(host, sizeof *host);
}

static bool is_ipv6(const char *name)
{
    const char *at = strrchr(name, '@');
    union hf_address address;
    return strchr(name, ':') && hf_address_parse(&address, at ? at + 1 : name, 0);
}

/* Checks a host name and appends it to the list. A leading dash is refused, since ssh or another launch agent would
 * take the name for an option. */
static void add_name(struct hf_host_list *list, const char *name, struct counts counts)
{
    if (!*name || *name == '-' || name[strspn(name, is_ipv6(name) ? NAME_CHARACTERS ":" : NAME_CHARACTERS)] ||
        strlen(name) > NAME_LIMIT)
        hf_usage_error("'%.80s' is not a host name", name);
    if (list->count == ENTRY_LIMIT)
        hf_usage_error("the list of hosts has more than %d entries", ENTRY_LIMIT);
    hf_host_list_append(list, name, counts.slots)->max_slots = counts.most;
}

struct entry {
    struct hf_host_list *list;
    struct counts counts;
};

/* Adds each host that `pattern` names, expanding ranges such as rack[1-2]node[01-04,07]. */
static void add_pattern(void *data, const char *pattern)
{
    const struct entry *entry = data;
    const char *open = strchr(pattern, '['), *problem;
    if (!open || !strchr(open, ']') || open - pattern > NAME_LIMIT)
        add_name(entry->list, pattern, entry->counts);
    else if ((problem = hf_expand_range(pattern, add_pattern, data)))
        hf_usage_error("'%.80s' has a range that %s", pattern, problem);
}

/* Returns a copy of the host name at `*text`, and moves `*text` past it. */
static char *take_name(const char **text)
{
    size_t length = hf_span_outside_brackets(*text, SPACES);
    char *name = hf_format("%.*s", (int)length, *text);
    if (!is_ipv6(name))
        name[length = hf_span_outside_brackets(name, ":")] = '\0';
    *text += length;
    char *open = strchr(name, '[');
    if (open && strchr(open, ':') && name[length - 1] == ']') {
        name[length - 1] = '\0';
        memmove(open, open + 1, strlen(open));
    }
    return name;
}

static uint32_t take_slots(const char **text)
{
    *text += strspn(*text, SPACES);
    size_t length = strcspn(*text, SPACES);
    char *word = hf_format("%.*s", (int)HF_MIN(length, 80), *text);
    uint32_t slots = hf_parse_count("a host's slots", word, 1, HF_MAILBOX_LIMIT);
    free(word);
    *text += length;
    return slots;
}

/* Parses the slot counts that follow a host's name: ":4", "4" or "slots=4", and perhaps "max_slots=8". */
static struct counts read_slots(const char *text)
{
    uint32_t slots = 0, most = 0;
    while (*(text += strspn(text, SPACES))) {
        char key[16] = "slots";
        int length = *text == ':';
        if (!length && !isdigit((unsigned char)*text) && (sscanf(text, "%15[A-Za-z_-] =%n", key, &length), !length))
            hf_usage_error("expected slots=N after the host's name, not '%.80s'", text);
        bool is_most = !hf_spelling_distance(key, strlen(key), "max-slots", strlen("max-slots"));
        if (!is_most && strcasecmp(key, "slots") && strcasecmp(key, "cpu") && strcasecmp(key, "count"))
            hf_usage_error("a host takes slots=N and max_slots=N, not %s", key);
        if (is_most ? most : slots)
            hf_usage_error("a host's slots are given twice");
        text += length;
        *(is_most ? &most : &slots) = take_slots(&text);
    }
    if (most && slots > most)
        hf_usage_error("slots=%u is more than max_slots=%u", slots, most);
    return (struct counts){slots ? slots : most, most};
}

static void add_entries(struct hf_host_list *list, char *text, bool lower_case)
{
    for (bool more = true; more;) {
        char *end = text + hf_span_outside_brackets(text, ",");
        more = *end;
        *end = '\0';
        const char *entry = hf_trim(text);
        text = end + 1;
        if (!*entry)
            continue;
        char *name = take_name(&entry);
        /* In user@host, only the host is lower-cased. */
        for (char *at = name + strlen(name); lower_case && at > name && at[-1] != '@'; at--)
            at[-1] = (char)tolower((unsigned char)at[-1]);
        add_pattern(&(struct entry){list, read_slots(entry)}, name);
        free(name);
    }
}

void hf_host_list_add(struct hf_host_list *list, const char *text)
{
    size_t before = list->count;
    char *copy = hf_format("%s", text);
    add_entries(list, copy, false);
    free(copy);
    if (list->count == before)
        hf_usage_error("the list of hosts is empty");
}

void hf_host_list_merge_last(struct hf_host_list *list)
{
    Hf__Host *last = list->hosts[list->count - 1], *before = list->count > 1 ? list->hosts[list->count - 2] : NULL;
    if (before && before->name == last->name) {
        before->slots = HF_MIN(before->slots + last->slots, HF_MAILBOX_LIMIT);
        free(list->hosts[--list->count]);
    }
}

static void add_line(void *list, char *line)
{
    line[strcspn(line, "#")] = '\0';
    hf_replace_all(line, "\u00a0", ' ');
    add_entries(list, line, true);
}

void hf_host_list_read(struct hf_host_list *list, const char *path)
{
    size_t before = list->count;
    hf_text_file_read(path, HF_LAUNCH_FILE, add_line, list);
    if (list->count == before)
        hf_usage_error("%s names no host", path);
}

void hf_host_list_clear(struct hf_host_list *list)
{
    while (list->count)
        free(list->hosts[--list->count]);
    free(list->hosts);
    list->hosts = NULL;
}

/* The sums over all of a list's entries for one host. */
struct total {
    char *name;
    uint32_t mentions, slots, most;
    bool counted, limited;
};

struct totals {
    struct total *all;
    struct hf_map by_name;
};

static struct total *total_of(const struct totals *totals, const char *name)
{
    return hf_map_get(&totals->by_name, (uintptr_t)name);
}

static struct totals add_up(const struct hf_host_list *list, uint32_t uncounted)
{
    struct totals totals = {.all = hf_allocate(list->count * sizeof *totals.all)};
    for (size_t i = 0; i < list->count; i++) {
        const Hf__Host *host = list->hosts[i];
        struct total *total = total_of(&totals, host->name);
        if (!total)
            hf_map_put(&totals.by_name, (uintptr_t)host->name, total = &totals.all[i]);
        uint32_t slots = host->slots ? host->slots : uncounted;
        total->name = host->name;
        total->mentions++;
        total->slots = HF_MIN(total->slots + slots, HF_MAILBOX_LIMIT);
        total->most = HF_MIN(total->most + HF_MAX(host->max_slots, slots), HF_MAILBOX_LIMIT);
        total->counted |= host->slots || total->mentions > 1;
        total->limited |= host->max_slots > 0;
    }
    return totals;
}

static void free_totals(struct totals *totals)
{
    hf_map_clear(&totals->by_name);
    free(totals->all);
}

static void lower_limit(Hf__Host *host, uint32_t most)
{
    host->max_slots = host->max_slots ? HF_MIN(host->max_slots, most) : most;
}

/* Returns the hostfile's slot counts for the host `name`. Exits if the hostfile lacks that host. The name "a" also
 * matches a hostfile entry with a user, such as "alice@a". */
static const struct total *find_in_file(const struct totals *totals, const struct hf_host_list *file, const char *name)
{
    const struct total *found = total_of(totals, name);
    for (size_t i = 0; !found && i < file->count; i++) {
        const char *at = strrchr(file->hosts[i]->name, '@');
        if (at && !strcasecmp(at + 1, name))
            found = total_of(totals, file->hosts[i]->name);
    }
    if (!found)
        hf_usage_error("--host names %s, which the hostfile does not have; together, --host picks among its hosts",
                       name);
    return found;
}

void hf_host_list_select(struct hf_host_list *list, struct hf_host_list *file)
{
    if (!list->count) {
        *list = *file;
        *file = (struct hf_host_list){0};
    }
    struct totals picked = add_up(list, 1), offered = add_up(file, 1);
    for (size_t i = 0; i < list->count; i++) {
        Hf__Host *host = list->hosts[i];
        const struct total *own = total_of(&picked, host->name);
        host->max_slots = own->limited ? own->most : 0;
        if (!file->count)
            continue;
        const struct total *in_file = find_in_file(&offered, file, host->name);
        host->name = in_file->name;
        if (!own->counted && in_file->counted)
            host->slots = in_file->slots;
        if (in_file->limited)
            lower_limit(host, in_file->most);
    }
    free_totals(&picked);
    free_totals(&offered);
    hf_host_list_clear(file);
}

void hf_host_list_limit_to_slots(struct hf_host_list *list, uint32_t uncounted)
{
    struct totals totals = add_up(list, uncounted);
    for (size_t i = 0; i < list->count; i++)
        lower_limit(list->hosts[i], total_of(&totals, list->hosts[i]->name)->slots);
    free_totals(&totals);
}

void hf_host_list_exclude(struct hf_host_list *list, const Hf__JobSpec *spec)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (hf_spec_excludes(spec, list->hosts[i]->name))
            free(list->hosts[i]);
        else
            list->hosts[kept++] = list->hosts[i];
    }
    if (list->count && !kept)
        hf_usage_error("--exclude leaves none of the job's hosts");
    list->count = kept;
}
