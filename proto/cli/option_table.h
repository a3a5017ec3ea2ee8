/* The option parser that all commands share. A command passes a table of its options, and gets back the row that
 * matches each option on the command line. */
#pragma once

#include "proto/base/util.h"

/* Each row of an option table starts with this struct. The command defines the rest of the row. */
struct hf_option_spec {
    const char *names;    /* separated by spaces, the usual one first; NULL ends the table */
    const char *argument; /* the value's name in the help, or NULL for a flag; "NAME VALUE" takes two words */
    const char *help;     /* NULL leaves the option out of the help */
};

struct hf_option_table {
    const void *rows;
    size_t row_size;
    /* If set, the table lists names without dashes, and users may type one dash or two. Otherwise the table lists names
     * exactly as they must be typed. */
    bool any_dashes;
    /* If set, a word that begins with "--" is never taken as the value of the option before it. */
    bool values_lack_dashes;
};

struct hf_parsed_option {
    const void *row;   /* NULL if the table has no such option */
    char name[64];     /* for error messages: as typed if the table has `any_dashes`, else the option's first name */
    const char *value; /* NULL for a flag; a value of two words is given as "NAME=VALUE" */
    char *allocated;   /* memory behind `value`, or NULL; the caller frees it when done with `value` */
};

/* Parses the option at `words`, as --name, --name VALUE or --name=VALUE, and returns a pointer to the next unread word.
 * A missing value, or a value given to a flag, is a usage error. */
char **hf_option_parse(const struct hf_option_table *table, char **words, struct hf_parsed_option *option);

/* Returns the option that `word` most likely misspells, or NULL if none is within `most_errors` typing errors. The
 * caller frees the result. */
char *hf_option_suggest(const struct hf_option_table *table, const char *word, size_t most_errors);

/* Prints the option's line of --help, unless it has no help text. The description starts at `column`. */
void hf_option_print_help(const struct hf_option_table *table, const struct hf_option_spec *spec, int column);
