#include "proto/cli/ranges.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/cli/usage.h"

enum { LONGEST_NUMBER = 9, NAME_LIMIT = 65536 };

/* A host name, split into a prefix, a number and a suffix: "n07.lab" is "n", 7 and ".lab". */
struct parts {
    const char *name, *suffix;
    int prefix_length, digits; /* `digits` is 0 if the name has no number */
    unsigned number;
};

/* Splits a host name around its last number, ignoring any numbers in the domain. */
static struct parts parts_of(const char *name)
{
    size_t end = isdigit((unsigned char)*name) ? strlen(name) : strcspn(name, "."), start;
    while (end && !isdigit((unsigned char)name[end - 1]))
        end--;
    for (start = end; start && isdigit((unsigned char)name[start - 1]) && end - start < LONGEST_NUMBER;)
        start--;
    if (start == end)
        return (struct parts){.name = name, .suffix = "", .prefix_length = (int)strlen(name)};
    return (struct parts){name, name + end, (int)start, (int)(end - start), (unsigned)strtoul(name + start, NULL, 10)};
}

static int compare_families(const struct parts *a, const struct parts *b)
{
    int order = strncmp(a->name, b->name, (size_t)HF_MIN(a->prefix_length, b->prefix_length));
    order = order ? order : a->prefix_length - b->prefix_length;
    order = order ? order : !b->digits - !a->digits;
    return order ? order : strcmp(a->suffix, b->suffix);
}

static int compare_names(const void *one, const void *other)
{
    struct parts a = parts_of(*(const char *const *)one), b = parts_of(*(const char *const *)other);
    int order = compare_families(&a, &b);
    order = order ? order : a.digits - b.digits;
    return order ? order : (a.number > b.number) - (a.number < b.number);
}

/* Whether `next` is `last` plus one with the same zero padding, as in 08, 09 or 99, 100. */
static bool follows(const struct parts *last, const struct parts *next)
{
    return next->number == last->number + 1 &&
           (next->digits == last->digits ||
            (last->name[last->prefix_length] == '9' && next->name[next->prefix_length] == '1'));
}

static void put_family(struct hf_buffer *text, const struct parts *family, size_t count)
{
    hf_buffer_print(text, "%.*s[", family->prefix_length, family->name);
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && follows(&family[last], &family[last + 1]);)
            last++;
        hf_buffer_print(text, "%s%0*u", first ? "," : "", family[first].digits, family[first].number);
        if (last > first)
            hf_buffer_print(text, "-%0*u", family[last].digits, family[last].number);
    }
    hf_buffer_print(text, "]%s", family->suffix);
}

char *hf_fold_names(const char **names, size_t count)
{
    struct hf_buffer text = {0};
    struct parts *all = hf_reallocate(NULL, count, sizeof *all);
    size_t distinct = 0;
    if (count)
        qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++)
        if (!i || strcmp(names[i], names[i - 1]))
            all[distinct++] = parts_of(names[i]);
    for (size_t first = 0, end; first < distinct; first = end) {
        for (end = first + 1; end < distinct && !compare_families(&all[first], &all[end]);)
            end++;
        hf_buffer_print(&text, "%s%s", first ? "," : "", end - first == 1 ? all[first].name : "");
        if (end - first > 1)
            put_family(&text, all + first, end - first);
    }
    free(all);
    return hf_buffer_to_text(&text);
}

static int compare_numbers(const void *one, const void *other)
{
    uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
    return (a > b) - (a < b);
}

void hf_sort_numbers(uint32_t *numbers, size_t count)
{
    if (count)
        qsort(numbers, count, sizeof *numbers, compare_numbers);
}

void hf_append_ranges(struct hf_buffer *text, const char *mark, uint32_t *numbers, size_t count)
{
    hf_sort_numbers(numbers, count);
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && numbers[last + 1] - numbers[last] <= 1;)
            last++;
        hf_buffer_print(text, "%s%s%u", text->size ? "," : "", mark, numbers[first]);
        if (numbers[last] > numbers[first])
            hf_buffer_print(text, "-%s%u", mark, numbers[last]);
    }
}

char *hf_fold_numbers(const uint32_t *numbers, size_t count)
{
    struct hf_buffer text = {0};
    uint32_t *copy = hf_duplicate(numbers, count * sizeof *numbers);
    hf_append_ranges(&text, "", copy, count);
    free(copy);
    return hf_buffer_to_text(&text);
}

size_t hf_span_outside_brackets(const char *text, const char *stops)
{
    size_t length = 0;
    for (bool bracketed = false; text[length] && (bracketed || !strchr(stops, text[length])); length++)
        bracketed = text[length] == '[' || (bracketed && text[length] != ']');
    return length;
}

const char *hf_expand_range(const char *pattern, void (*take)(void *data, const char *name), void *data)
{
    const char *open = strchr(pattern, '['), *close = open ? strchr(open, ']') : NULL;
    assert(close);
    for (const char *range = open + 1; range <= close; range++) {
        char first[LONGEST_NUMBER + 1], last[LONGEST_NUMBER + 1] = "";
        int length = 0;
        sscanf(range, " %9[0-9] %n- %9[0-9] %n", first, &length, last, &length);
        range += length;
        if (!length || (*range != ',' && *range != ']'))
            return "is not like [01-16] or [1,3,5-7]";
        unsigned long from = strtoul(first, NULL, 10), to = *last ? strtoul(last, NULL, 10) : from;
        if (to < from)
            return "runs backwards";
        for (unsigned long number = from; number <= to; number++) {
            char *name =
                hf_format("%.*s%0*lu%s", (int)(open - pattern), pattern, (int)strlen(first), number, close + 1);
            take(data, name);
            free(name);
        }
    }
    return NULL;
}

struct unfolding {
    const char *list;
    char **names;
    size_t count;
};

static void add_name(void *data, const char *name)
{
    struct unfolding *all = data;
    if (!*name || strpbrk(name, "[]"))
        hf_usage_error("'%s' is not a list of nodes such as login,n[01-16]", all->list);
    if (all->count == NAME_LIMIT)
        hf_usage_error("'%s' names more than %d nodes", all->list, NAME_LIMIT);
    *HF_APPEND(all->names, all->count) = hf_format("%s", name);
}

void hf_unfold_names(const char *list, char ***names, size_t *count)
{
    struct unfolding all = {list, *names, *count};
    const char *at = list;
    do {
        size_t length = hf_span_outside_brackets(at, ",");
        char *pattern = hf_format("%.*s", (int)length, at);
        const char *open = strchr(pattern, '[');
        if (!open)
            add_name(&all, pattern);
        else if (open[1 + strspn(open + 1, "0123456789,-")] != ']' || hf_expand_range(pattern, add_name, &all))
            hf_usage_error("'%s' has a malformed range; write it as n[01-16,20]", list);
        free(pattern);
        at += length;
    } while (*at++);
    *names = all.names;
    *count = all.count;
}
