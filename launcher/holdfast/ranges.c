#include "launcher/holdfast/ranges.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NUMBER = 9, NAME_LIMIT = 65536 };

/* A name as the text before its number, that number, and the text after it. */
struct parts {
    const char *name, *suffix;
    int prefix_length, digits; /* no digits if it has no number */
    unsigned number;
};

/* The number is the last one before any domain. */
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

/* Whether counting on from `last`, at its width, gives `next`. */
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

char *hf_fold_numbers(const uint32_t *numbers, size_t count)
{
    struct hf_buffer text = {0};
    uint32_t *sorted = hf_duplicate(numbers, count * sizeof *numbers);
    qsort(sorted, count, sizeof *sorted, compare_numbers);
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && sorted[last + 1] <= sorted[last] + 1;)
            last++;
        hf_buffer_print(&text, "%s%u", first ? "," : "", sorted[first]);
        if (sorted[last] > sorted[first])
            hf_buffer_print(&text, "-%u", sorted[last]);
    }
    free(sorted);
    return hf_buffer_to_text(&text);
}

static unsigned take_number(const char *list, const char **at, int *digits)
{
    *digits = (int)strspn(*at, "0123456789");
    if (!*digits || *digits > LONGEST_NUMBER)
        hf_usage_error("'%s' has a malformed range; write it as n[01-16,20]", list);
    unsigned number = (unsigned)strtoul(*at, NULL, 10);
    *at += *digits;
    return number;
}

/* `name` is one of the list's, and has a bracket at `open`. Returns its end. */
static const char *unfold_family(const char *list, const char *name, const char *open, char ***names, size_t *count)
{
    const char *close = strchr(open, ']');
    size_t suffix_length = close ? strcspn(close + 1, ",[]") : 0;
    for (const char *at = open; at != close;) {
        int digits, last_digits;
        at++;
        unsigned first = take_number(list, &at, &digits), last = first;
        if (*at == '-') {
            at++;
            last = take_number(list, &at, &last_digits);
        }
        if (!close || last < first || (*at != ',' && at != close))
            hf_usage_error("'%s' has a malformed range; write it as n[01-16,20]", list);
        if (*count + (last - first) >= NAME_LIMIT)
            hf_usage_error("'%s' names more than %d nodes", list, NAME_LIMIT);
        for (unsigned number = first; number <= last; number++)
            *HF_APPEND(*names, *count) =
                hf_format("%.*s%0*u%.*s", (int)(open - name), name, digits, number, (int)suffix_length, close + 1);
    }
    return close + 1 + suffix_length;
}

void hf_unfold_names(const char *list, char ***names, size_t *count)
{
    const char *at = list;
    do {
        const char *name = at;
        at += strcspn(at, ",[]");
        if (*at == '[')
            at = unfold_family(list, name, at, names, count);
        else if (at > name)
            *HF_APPEND(*names, *count) = hf_format("%.*s", (int)(at - name), name);
        if (at == name || (*at && *at != ','))
            hf_usage_error("'%s' is not a list of nodes such as login,n[01-16]", list);
    } while (*at++);
}
