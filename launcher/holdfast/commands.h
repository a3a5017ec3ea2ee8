/* The table of commands and options, and the help that is made from it. */
#pragma once

#include "launcher/holdfast/holdfast.h"
#include "proto/cli/option_table.h"

struct hf_command {
    const char *name;
    int (*run)(void);
    const char *operands; /* as the help shows them: "JOB", "[JOB]", "NODE..." or "" */
    unsigned options;
    const char *summary, *details, *examples;
};

struct hf_option_row {
    struct hf_option_spec spec;
    enum hf_option option;
    const char **value; /* where the option's value is stored; NULL if it takes no value */
};

/* Both arrays end with a row whose name is NULL. */
extern const struct hf_command hf_commands[];
extern const struct hf_option_row hf_options[];

extern const struct hf_option_table hf_option_table;

void hf_print_help(void);
void hf_print_command_help(const struct hf_command *command);
