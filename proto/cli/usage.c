#include "proto/cli/usage.h"

#include <ctype.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "proto/base/text.h"

enum { SPELLING_LIMIT = 48 };

static const char *command_name = "holdfast", *help_topic, *source_path;
static unsigned source_line;

void hf_usage_command(const char *name, const char *topic)
{
    command_name = name;
    help_topic = topic;
}

void hf_usage_source(const char *path, unsigned line)
{
    source_path = path;
    source_line = line;
}

void hf_usage_error(const char *format, ...)
{
    char text[2 * PATH_MAX];
    int length = source_path ? snprintf(text, sizeof text, "%.*s:%u: ", PATH_MAX, source_path, source_line) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, sizeof text - (size_t)length, format, arguments);
    va_end(arguments);
    hf_make_printable(text);
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", command_name, text);
    if (help_topic)
        fprintf(stderr, "Try '%s --help'.\n", help_topic);
    _Exit(HF_STATUS_USAGE);
}

uint32_t hf_parse_count(const char *what, const char *text, uint32_t least, uint32_t most)
{
    char *end;
    unsigned long long value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || value < least || value > most)
        hf_usage_error("%s must be a whole number from %u to %u, not '%s'", what, least, most, text);
    return (uint32_t)value;
}

uint64_t hf_parse_time_ms(const char *what, const char *text, uint64_t least_ms)
{
    uint64_t ms;
    if (hf_duration_parse(text, least_ms, &ms))
        return ms;
    hf_usage_error("%s must be a time from %g s to a year, such as 2, 0.5s or 200ms, not '%s'", what,
                   (double)least_ms / 1000, text);
}

uint64_t hf_parse_size(const char *what, const char *text)
{
    static const char units[] = "KMGT";
    char *rest;
    double number = strtod(text, &rest);
    rest += strspn(rest, " ");
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    double bytes = unit ? number * (double)((uint64_t)HF_KIB << 10 * (unit - units)) : 0;
    if (!(bytes >= HF_MIB && bytes <= 0x1p50) || (rest[1] && strcasecmp(rest + 1, "B") && strcasecmp(rest + 1, "iB")))
        hf_usage_error("%s must be a size from 1M to 1024T, such as 512M or 1.5G, not '%s'", what, text);
    return (uint64_t)bytes;
}

int hf_parse_choice(const char *option, const char *value, const char *choices)
{
    const char *choice = choices;
    for (int at = 0; *choice; at++) {
        size_t length = strcspn(choice, "|");
        if (strlen(value) == length && !strncasecmp(value, choice, length))
            return at;
        choice += length + (choice[length] == '|');
    }
    hf_usage_error("%s takes %s, not '%s'", option, choices, value);
}

char *hf_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

static bool is_same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b) || (a == '_' && b == '-');
}

size_t hf_spelling_distance(const char *typed, size_t typed_length, const char *known, size_t known_length)
{
    if (typed_length >= 3 && typed_length < known_length && !strncmp(typed, known, typed_length))
        return 1;
    if (typed_length >= SPELLING_LIMIT || known_length >= SPELLING_LIMIT)
        return SIZE_MAX;
    size_t cost[SPELLING_LIMIT][SPELLING_LIMIT];
    for (size_t i = 0; i <= typed_length; i++) {
        for (size_t k = 0; k <= known_length; k++) {
            if (!i || !k) {
                cost[i][k] = i + k;
                continue;
            }
            cost[i][k] = HF_MIN(HF_MIN(cost[i - 1][k], cost[i][k - 1]) + 1,
                                cost[i - 1][k - 1] + !is_same_letter(typed[i - 1], known[k - 1]));
            if (i > 1 && k > 1 && typed[i - 1] == known[k - 2] && typed[i - 2] == known[k - 1])
                cost[i][k] = HF_MIN(cost[i][k], cost[i - 2][k - 2] + 1);
        }
    }
    return cost[typed_length][known_length];
}

int hf_parse_signal(const char *text)
{
    const char *name = strncasecmp(text, "SIG", 3) ? text : text + 3;
    long given = text[strspn(text, "0123456789")] ? 0 : strtol(text, NULL, 10);
    for (int number = 1; number < NSIG; number++)
        if (number == given || (sigabbrev_np(number) && !strcasecmp(sigabbrev_np(number), name)))
            return number;
    hf_usage_error("there is no signal '%s'; give a name such as TERM or USR1, or a number from 1 to %d", text,
                   NSIG - 1);
}
