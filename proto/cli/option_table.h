/* The one parser of command-line options. A command gives it a table, and acts on the rows that it finds. */
#pragma once

#include "proto/base/util.h"

/* The first member of each row of a table. The rest of the row is the command's own. */
struct hf_option_spec {
    const char *names;    /* separated by spaces, the usual one first; NULL ends the table */
    const char *argument; /* as the help shows it, or NULL for a flag; "NAME VALUE" takes two words */
    const char *help;     /* NULL leaves it out of the help */
};

struct hf_option_table {
    const void *rows;
    size_t row_size;
    /* The names have no dashes, and may be typed with one or two. Otherwise they are listed as they must be typed. */
    bool any_dashes;
    /* A word that begins with "--" is never taken as the value of the option before it. */
    bool values_lack_dashes;
};

struct hf_parsed_option {
    const void *row;   /* NULL if the table has no such option */
    char name[64];     /* for messages: as typed with `any_dashes`, and otherwise the usual name */
    const char *value; /* NULL for a flag; two words are joined by '=' */
    char *allocated;   /* the caller frees it once it is done with the value */
};

/* Reads the option at `words`, as --name, --name VALUE or --name=VALUE, and returns the word after it. A value that is
 * missing or not wanted is a usage error. */
char **hf_option_parse(const struct hf_option_table *table, char **words, struct hf_parsed_option *option);

/* The option that `word` is most likely a misspelling of, or NULL if none is that close. The caller frees it. */
char *hf_option_suggest(const struct hf_option_table *table, const char *word, size_t most_errors);

/* Prints a row's line of help, if it has one, with the text from `column` on. */
void hf_option_print_help(const struct hf_option_table *table, const struct hf_option_spec *spec, int column);
