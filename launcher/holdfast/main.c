/* holdfast: shows and steers a cluster and its jobs, through a daemon's control socket. */
#include <ctype.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/holdfast/commands.h"

enum { MOST_TYPING_ERRORS = 2 };

struct hf_arguments hf_arguments;
void (*hf_before_dying)(void);

static void complain(const char *format, va_list arguments)
{
    char line[4096];
    vsnprintf(line, sizeof line, format, arguments);
    hf_make_printable(line);
    fflush(stdout);
    fprintf(stderr, "holdfast: %s\n", line);
}

#define COMPLAIN(format)             \
    do {                             \
        va_list arguments;           \
        va_start(arguments, format); \
        complain(format, arguments); \
        va_end(arguments);           \
    } while (0)

void hf_warn(const char *format, ...)
{
    COMPLAIN(format);
}

void hf_die(const char *format, ...)
{
    if (hf_before_dying)
        hf_before_dying();
    COMPLAIN(format);
    _Exit(HF_STATUS_FAILED);
}

void hf_flush_output(void)
{
    if (fflush(stdout) || ferror(stdout))
        hf_die("cannot write the output: %m");
}

struct guess {
    const char *typed, *best;
    size_t errors;
};

static void consider(struct guess *guess, const char *name)
{
    size_t errors = hf_spelling_distance(guess->typed, strlen(guess->typed), name, strlen(name));
    if (errors <= MOST_TYPING_ERRORS && errors < strlen(guess->typed) && (!guess->best || errors < guess->errors))
        *guess = (struct guess){guess->typed, name, errors};
}

static _Noreturn void refuse_word(const char *kind, struct guess guess)
{
    if (guess.best)
        hf_usage_error("there is no %s '%s'; did you mean '%s'?", kind, guess.typed, guess.best);
    hf_usage_error("there is no %s '%s'", kind, guess.typed);
}

static const struct hf_command *command_named(const char *name)
{
    struct guess guess = {.typed = name};
    for (const struct hf_command *command = hf_commands; command->name; command++) {
        if (!strcmp(command->name, name))
            return command;
        consider(&guess, command->name);
    }
    refuse_word("command", guess);
}

/* Returns how many words it took. */
static int take_option(char **words)
{
    char *value = strchr(words[0], '=');
    if (value)
        *value++ = '\0';
    struct guess guess = {.typed = words[0]};
    const struct hf_option_row *row = hf_options;
    for (; row->name && strcmp(row->name, words[0]) && !(row->letter && !strcmp(row->letter, words[0])); row++)
        consider(&guess, row->name);
    if (!row->name)
        refuse_word("option", guess);
    if (value && !row->value)
        hf_usage_error("%s takes no value", row->name);
    if (row->value && !(*row->value = value ? value : words[1]))
        hf_usage_error("%s needs a value", row->name);
    hf_arguments.options |= row->option;
    return row->value && !value ? 2 : 1;
}

static void check_against_command(const struct hf_command *command)
{
    for (const struct hf_option_row *row = hf_options; row->name; row++)
        if (hf_arguments.options & row->option & ~command->options)
            hf_usage_error("%s does not take %s", command->name, row->name);
    const char *operands = command->operands;
    size_t most = strstr(operands, "...") ? SIZE_MAX : *operands != '\0';
    if (!hf_arguments.operand_count && isalpha((unsigned char)*operands))
        hf_usage_error("%s needs a %.*s", command->name, (int)strcspn(operands, "."), operands);
    if (hf_arguments.operand_count > most)
        hf_usage_error("'%s' is one word too many for %s", hf_arguments.operands[most], command->name);
    if (hf_has_option(HF_OPTION_SOCKET) && hf_has_option(HF_OPTION_PRIVATE))
        hf_usage_error("--socket and --private exclude each other");
}

static void choose_command(const char *name)
{
    hf_arguments.command = command_named(name);
    hf_usage_command("holdfast", hf_format("holdfast %s", name));
}

static void take_word(char *word)
{
    if (hf_arguments.command)
        hf_arguments.operands[hf_arguments.operand_count++] = word;
    else if (!strcmp(word, "help"))
        hf_arguments.options |= HF_OPTION_HELP;
    else
        choose_command(word);
}

static int run(int argc, char **argv)
{
    hf_arguments.operands = hf_allocate((size_t)(argc + 1) * sizeof *argv);
    bool options_ended = false;
    for (int at = 1; at < argc;) {
        if (options_ended || argv[at][0] != '-' || !argv[at][1])
            take_word(argv[at++]);
        else if (!strcmp(argv[at], "--version"))
            return printf("holdfast (Holdfast) %s\n", HF_VERSION) < 0;
        else
            at += (options_ended = !strcmp(argv[at], "--")) ? 1 : take_option(argv + at);
    }
    const struct hf_command *command = hf_arguments.command;
    if (!command) {
        hf_print_help();
        return hf_has_option(HF_OPTION_HELP) ? 0 : HF_STATUS_USAGE;
    }
    if (hf_has_option(HF_OPTION_HELP)) {
        hf_print_command_help(command);
        return 0;
    }
    check_against_command(command);
    return command->run();
}

int main(int argc, char **argv)
{
    /* For the widths of characters. */
    setlocale(LC_CTYPE, "C.UTF-8");
    hf_usage_command("holdfast", "holdfast");
    int status = run(argc, argv);
    hf_flush_output();
    _Exit(status);
}
