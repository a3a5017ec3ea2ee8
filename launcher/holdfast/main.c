/* The holdfast command, which inspects and controls a cluster and its jobs through a daemon's control socket. */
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

static size_t most_typing_errors(size_t length)
{
    return length ? HF_MIN(length - 1, MOST_TYPING_ERRORS) : 0;
}

/* Exits with a usage error for an unknown command or option. Suggests the spelling `meant`, unless that is NULL. */
static _Noreturn void refuse_word(const char *kind, const char *typed, size_t length, const char *meant)
{
    if (meant)
        hf_usage_error("there is no %s '%.*s'; did you mean '%s'?", kind, (int)length, typed, meant);
    hf_usage_error("there is no %s '%.*s'", kind, (int)length, typed);
}

static const struct hf_command *command_named(const char *name)
{
    const char *meant = NULL;
    size_t length = strlen(name), limit = most_typing_errors(length) + 1;
    for (const struct hf_command *command = hf_commands; command->name; command++) {
        if (!strcmp(command->name, name))
            return command;
        size_t errors = hf_spelling_distance(name, length, command->name, strlen(command->name));
        if (errors < limit) {
            meant = command->name;
            limit = errors;
        }
    }
    refuse_word("command", name, length, meant);
}

/* Parses the option at `word` in argv into hf_arguments. Returns the position in argv after the option and its
 * value. */
static char **take_option(char **word)
{
    struct hf_parsed_option given;
    char **next = hf_option_parse(&hf_option_table, word, &given);
    const struct hf_option_row *row = given.row;
    if (!row) {
        size_t length = strcspn(*word, "=");
        refuse_word("option", *word, length, hf_option_suggest(&hf_option_table, *word, most_typing_errors(length)));
    }
    if (row->value)
        *row->value = given.value;
    hf_arguments.options |= row->option;
    return next;
}

static void check_against_command(const struct hf_command *command)
{
    for (const struct hf_option_row *row = hf_options; row->spec.names; row++)
        if (hf_arguments.options & row->option & ~command->options)
            hf_usage_error("%s does not take %.*s", command->name, (int)strcspn(row->spec.names, " "), row->spec.names);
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
    for (char **word = argv + (argc > 0); *word;) {
        if (options_ended || **word != '-' || !(*word)[1])
            take_word(*word++);
        else if (!strcmp(*word, "--version"))
            return printf("holdfast (Holdfast) %s\n", HF_VERSION) < 0;
        else
            word = (options_ended = !strcmp(*word, "--")) ? word + 1 : take_option(word);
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
    /* wcwidth needs a UTF-8 locale to measure table cells. */
    setlocale(LC_CTYPE, "C.UTF-8");
    hf_usage_command("holdfast", "holdfast");
    int status = run(argc, argv);
    hf_flush_output();
    _Exit(status);
}
