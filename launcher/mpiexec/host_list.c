#include "launcher/mpiexec/host_list.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "launcher/mpiexec/text_file.h"
#include "launcher/mpiexec/values.h"
#include "proto/board.h"
#include "proto/map.h"
#include "proto/message.h"
#include "proto/socket.h"

#define SPACES " \t\v\f\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"

enum { NAME_LIMIT = 300, ENTRY_LIMIT = 1 << 20 };

/* Names differ in letter case only by accident, and the daemons compare them exactly. So one spelling is kept:
 * the first, unless a later one is `binding`. */
static char *shared_name(const char *name, bool binding)
{
    static struct hf_map names;
    uint64_t key = 0xcbf29ce484222325u;
    for (const char *at = name; *at; at++)
        key = (key ^ (uint64_t)tolower((unsigned char)*at)) * 0x100000001b3u;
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

void hf_host_list_append(struct hf_host_list *list, const char *name, uint32_t slots)
{
    Hf__Host *host = HF_MESSAGE(Host, host, .name = shared_name(name, list->spelled_exactly), .slots = slots);
    *HF_APPEND(list->hosts, list->count) = hf_duplicate(host, sizeof *host);
}

static bool is_ipv6(const char *name)
{
    const char *at = strrchr(name, '@');
    union hf_address address;
    return strchr(name, ':') && hf_address_parse(&address, at ? at + 1 : name, 0);
}

/* A name reaches the agent as an argument, where a leading dash would make it an option. */
static void add_name(struct hf_host_list *list, const char *name, uint32_t slots)
{
    if (!*name || *name == '-' || name[strspn(name, is_ipv6(name) ? NAME_CHARACTERS ":" : NAME_CHARACTERS)] ||
        strlen(name) > NAME_LIMIT)
        hf_usage_error("'%.80s' is not a host name", name);
    if (list->count == ENTRY_LIMIT)
        hf_usage_error("the list of hosts has more than %d entries", ENTRY_LIMIT);
    hf_host_list_append(list, name, slots);
}

/* Expands ranges, as in rack[1-2]node[01-04,07]. */
static void add_pattern(struct hf_host_list *list, const char *pattern, uint32_t slots)
{
    const char *open = strchr(pattern, '['), *close = open ? strchr(open, ']') : NULL;
    if (!close || open - pattern > NAME_LIMIT) {
        add_name(list, pattern, slots);
        return;
    }
    for (const char *range = open + 1; range <= close; range++) {
        char first[10], last[10] = "";
        int length = 0;
        sscanf(range, " %9[0-9] %n- %9[0-9] %n", first, &length, last, &length);
        range += length;
        if (!length || (*range != ',' && *range != ']'))
            hf_usage_error("'%.80s' has a range that is not like [01-16] or [1,3,5-7]", pattern);
        unsigned long from = strtoul(first, NULL, 10), to = *last ? strtoul(last, NULL, 10) : from;
        if (to < from)
            hf_usage_error("'%.80s' has a range that runs backwards", pattern);
        for (unsigned long number = from; number <= to; number++) {
            char *expanded =
                hf_format("%.*s%0*lu%s", (int)(open - pattern), pattern, (int)strlen(first), number, close + 1);
            add_pattern(list, expanded, slots);
            free(expanded);
        }
    }
}

/* The length of the text before the first of `stops` that is outside brackets. */
static size_t span_until(const char *text, const char *stops)
{
    size_t length = 0;
    for (bool bracketed = false; text[length] && (bracketed || !strchr(stops, text[length])); length++)
        bracketed = text[length] == '[' || (bracketed && text[length] != ']');
    return length;
}

/* Returns a copy of the entry's name, and moves `*text` past it. */
static char *take_name(const char **text)
{
    size_t length = span_until(*text, SPACES);
    char *name = hf_format("%.*s", (int)length, *text);
    if (!is_ipv6(name))
        name[length = span_until(name, ":")] = '\0';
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
    uint32_t slots = hf_parse_count("a host's slots", word, 1, HF_SEAT_LIMIT);
    free(word);
    *text += length;
    return slots;
}

/* What follows a name: ":4", "4" or "slots=4", and perhaps "max_slots=8". */
static uint32_t read_slots(const char *text)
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
    return slots ? slots : most;
}

static void add_entries(struct hf_host_list *list, char *text, bool lower_case)
{
    for (bool more = true; more;) {
        char *end = text + span_until(text, ",");
        more = *end;
        *end = '\0';
        const char *entry = hf_trim(text);
        text = end + 1;
        if (!*entry)
            continue;
        char *name = take_name(&entry);
        /* A user's name keeps its case. */
        for (char *at = name + strlen(name); lower_case && at > name && at[-1] != '@'; at--)
            at[-1] = (char)tolower((unsigned char)at[-1]);
        add_pattern(list, name, read_slots(entry));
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

static void add_line(void *list, char *line)
{
    line[strcspn(line, "#")] = '\0';
    /* No-break spaces come with text that was pasted from a page. */
    for (char *space = line; (space = strstr(space, "\xc2\xa0"));)
        space[0] = space[1] = ' ';
    add_entries(list, line, true);
}

void hf_host_list_read(struct hf_host_list *list, const char *path)
{
    size_t before = list->count;
    hf_text_file_read(path, add_line, list);
    if (list->count == before)
        hf_usage_error("%s names no host", path);
}
