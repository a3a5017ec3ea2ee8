#include "proto/cli/option_table.h"

#include <stdio.h>
#include <string.h>

#include "proto/cli/usage.h"

static int length_of(const char *name)
{
    return (int)strcspn(name, " ");
}

static const char *next_name(const char *name)
{
    name += length_of(name);
    return name + (*name == ' ');
}

static const struct hf_option_spec *next_row(const struct hf_option_table *table, const struct hf_option_spec *spec)
{
    return (const void *)((const char *)spec + table->row_size);
}

/* Returns the word as it must be looked up: without its leading dashes, if the table lists names without them. */
static const char *name_in(const struct hf_option_table *table, const char *word)
{
    return table->any_dashes ? word + 1 + (word[1] == '-') : word;
}

static const struct hf_option_spec *find(const struct hf_option_table *table, const char *typed, size_t length)
{
    for (const struct hf_option_spec *spec = table->rows; spec->names; spec = next_row(table, spec))
        for (const char *name = spec->names; *name; name = next_name(name))
            if ((size_t)length_of(name) == length && !strncmp(name, typed, length))
                return spec;
    return NULL;
}

static bool is_value(const struct hf_option_table *table, const char *word)
{
    return word && !(table->values_lack_dashes && !strncmp(word, "--", 2));
}

char **hf_option_parse(const struct hf_option_table *table, char **words, struct hf_parsed_option *option)
{
    const char *word = *words++, *typed = name_in(table, word), *end = typed + strcspn(typed, "=");
    const struct hf_option_spec *spec = find(table, typed, (size_t)(end - typed));
    *option = (struct hf_parsed_option){.row = spec, .value = *end ? end + 1 : NULL};
    if (spec && !table->any_dashes)
        snprintf(option->name, sizeof option->name, "%.*s", length_of(spec->names), spec->names);
    else
        snprintf(option->name, sizeof option->name, "%.*s", (int)(end - word), word);
    if (!spec)
        return words;
    if (!spec->argument) {
        if (option->value)
            hf_usage_error("%s takes no value", option->name);
        return words;
    }
    if (!option->value) {
        if (!is_value(table, *words))
            hf_usage_error("%s needs a value", option->name);
        option->value = *words++;
    }
    if (strchr(spec->argument, ' ') && !strchr(option->value, '=')) {
        if (!is_value(table, *words))
            hf_usage_error("%s needs a name and a value", option->name);
        option->value = option->allocated = hf_format("%s=%s", option->value, *words++);
    }
    return words;
}

char *hf_option_suggest(const struct hf_option_table *table, const char *word, size_t most_errors)
{
    const char *typed = name_in(table, word), *best = NULL;
    size_t limit = most_errors + 1;
    for (const struct hf_option_spec *spec = table->rows; spec->names; spec = next_row(table, spec)) {
        /* If the table lists its names with their dashes, suggest only each option's first name. The others are short
         * forms such as -f, which would be a close match for any other one-letter option. */
        for (const char *name = spec->names; *name; name = table->any_dashes ? next_name(name) : "") {
            size_t errors = hf_spelling_distance(typed, strcspn(typed, "="), name, (size_t)length_of(name));
            if (errors < limit) {
                best = name;
                limit = errors;
            }
        }
    }
    if (!best)
        return NULL;
    return hf_format("%s%.*s", !table->any_dashes ? "" : length_of(best) > 2 ? "--" : "-", length_of(best), best);
}

void hf_option_print_help(const struct hf_option_table *table, const struct hf_option_spec *spec, int column)
{
    if (!spec->help)
        return;
    const char *letter = next_name(spec->names);
    int length = length_of(spec->names);
    int width =
        table->any_dashes ? printf("  %s", length > 1 ? "--" : "-") : printf("  %s%s", letter, *letter ? ", " : "");
    width += printf("%.*s %s", length, spec->names, spec->argument ? spec->argument : "");
    printf("%*s%s\n", HF_MAX(column - width, 1), "", spec->help);
}
