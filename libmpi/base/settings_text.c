/* Parsing settings from environment variables, and describing their valid values. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "libmpi/base/settings.h"

enum { LONGEST_TEXT = 64, SLIPS_IN_A_TYPO = 2 };

static const char spaces[] = " \t\r\n";
static const char units[] = "KMG";

static char *amount_text(int amount, bool in_bytes)
{
    int unit = 0;
    for (; in_bytes && amount && amount % HF_KIB == 0; amount /= HF_KIB)
        unit++;
    return unit ? hf_format("%d %ciB", amount, units[unit - 1]) : hf_format("%d", amount);
}

static char *choices_text(const struct hf_names *choices)
{
    char *text = hf_format("%s", choices->names[0]);
    for (int i = 1; i < choices->count; i++) {
        char *longer = hf_format("%s%s%s", text, i + 1 < choices->count ? ", " : " or ", choices->names[i]);
        free(text);
        text = longer;
    }
    return text;
}

char *hf_setting_range_text(const struct hf_setting *setting)
{
    const struct hf_range *range = &setting->range;
    if (range->choices)
        return choices_text(range->choices);
    char *least = amount_text(range->least, range->in_bytes), *most = amount_text(range->most, range->in_bytes);
    char *text = hf_format("%s from %s to %s", range->in_bytes ? "a size" : "a whole number", least, most);
    free(least);
    free(most);
    return text;
}

/* Returns the number of bytes in a unit such as "B", "k", "KB" or "KiB". Returns 1 for an empty string, and 0 for
 * anything that is not a unit. */
static int unit_bytes(const char *text)
{
    const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
    const char *rest = unit ? text + 1 : text;
    if (*rest && strcasecmp(rest, "b") && (!unit || strcasecmp(rest, "ib")))
        return 0;
    return unit ? HF_KIB << 10 * (unit - units) : 1;
}

/* Parses a setting's value. Returns a negative number if the text is invalid. */
static long long value_of(const struct hf_range *range, const char *text)
{
    for (int i = 0; range->choices && i < range->choices->count; i++)
        if (!strcasecmp(text, range->choices->names[i]))
            return i;
    if (range->choices || !isdigit((unsigned char)*text))
        return -1;
    char *end;
    long long number = strtoll(text, &end, 10);
    int unit = range->in_bytes ? unit_bytes(end + strspn(end, spaces)) : !*end;
    return unit && number <= range->most ? number * unit : -1;
}

static int read_setting(const struct hf_setting *setting, const char *given)
{
    given += strspn(given, spaces);
    size_t length = strlen(given);
    while (length && strchr(spaces, given[length - 1]))
        length--;
    if (!length)
        return MPI_SUCCESS;
    char text[LONGEST_TEXT + 1];
    snprintf(text, sizeof text, "%.*s", (int)HF_MIN(length, LONGEST_TEXT), given);
    long long value = length > LONGEST_TEXT ? -1 : value_of(&setting->range, text);
    if (value >= setting->range.least && value <= setting->range.most) {
        *setting->value = (int)value;
        return MPI_SUCCESS;
    }
    char *expected = hf_setting_range_text(setting);
    hf_make_printable(text);
    int error = hf_fail(MPI_ERR_ARG, "%s is '%s', but must be %s", setting->name, text, expected);
    free(expected);
    return error;
}

int hf_settings_load(void)
{
    static bool loaded;
    for (int i = 0; !loaded && i < hf_setting_count; i++) {
        const char *given = getenv(hf_setting_table[i].name);
        if (given)
            HF_TRY(read_setting(&hf_setting_table[i], given));
    }
    loaded = true;
    return MPI_SUCCESS;
}

/* Whether `typed`, up to its '=', differs from `name` by at most `slips` wrong, missing or extra letters. */
static bool is_near(const char *typed, const char *name, int slips)
{
    for (; *name && toupper((unsigned char)*typed) == *name; name++)
        typed++;
    bool more = *typed && *typed != '=';
    if (!more && !*name)
        return true;
    return slips && ((more && is_near(typed + 1, name, slips - 1)) || (*name && is_near(typed, name + 1, slips - 1)) ||
                     (more && *name && is_near(typed + 1, name + 1, slips - 1)));
}

static const struct hf_setting *nearest_setting(const char *variable)
{
    for (int slips = 0; slips <= SLIPS_IN_A_TYPO; slips++)
        for (int i = 0; i < hf_setting_count; i++)
            if (is_near(variable, hf_setting_table[i].name, slips))
                return &hf_setting_table[i];
    return NULL;
}

void hf_settings_warn_of_typos(void)
{
    for (char **variable = environ; variable && *variable; variable++) {
        const struct hf_setting *meant = strncasecmp(*variable, "HOLDFAST", 8) ? NULL : nearest_setting(*variable);
        size_t length = strcspn(*variable, "=");
        if (!meant || (length == strlen(meant->name) && !strncmp(*variable, meant->name, length)))
            continue;
        char *typed = hf_format("%.*s", (int)length, *variable);
        hf_make_printable(typed);
        fprintf(stderr, "holdfast: %s is not a setting, and is ignored; did you mean %s?\n", typed, meant->name);
        free(typed);
    }
}
