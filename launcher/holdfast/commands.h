/* The table of commands and options, and the help that is made from it. */
#pragma once

#include "launcher/holdfast/holdfast.h"

struct hf_command {
    const char *name;
    int (*run)(void);
    const char *operands; /* as the help shows them: "JOB", "[JOB]", "NODE..." or "" */
    unsigned options;
    const char *summary, *details, *examples;
};

struct hf_option_row {
    enum hf_option option;
    const char *name, *letter; /* the second may be NULL */
    const char *value_name;    /* NULL for a flag */
    const char **value;
    const char *summary;
};

/* Each ends with a row that has no name. */
extern const struct hf_command hf_commands[];
extern const struct hf_option_row hf_options[];

void hf_print_help(void);
void hf_print_command_help(const struct hf_command *command);
