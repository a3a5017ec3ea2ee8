#include "launcher/mpiexec/command_file.h"

#include <ctype.h>
#include <string.h>

#include "proto/cli/text_file.h"
#include "proto/cli/usage.h"

struct command {
    char **words;
    size_t count;
    bool continued;
};

/* Returns the length in bytes of the whitespace character at `text`, or 0 if there is none. A no-break space counts as
 * whitespace, since text pasted from a web page often has them. */
static size_t space_length(const char *text)
{
    return isspace((unsigned char)*text) ? 1 : strncmp(text, "\xc2\xa0", 2) ? 0 : 2;
}

/* Appends the word at `text` to the command, without its quotes. Returns the text after the word. */
static char *take_word(struct command *command, char *text)
{
    char *word = text, *to = text, quote = 0;
    for (; *text && (quote || !space_length(text)); text++) {
        if (*text == quote)
            quote = 0;
        else if (!quote && (*text == '"' || *text == '\''))
            quote = *text;
        else
            *to++ = *text;
    }
    if (quote)
        hf_usage_error("a quote is not closed");
    *HF_APPEND(command->words, command->count) = hf_format("%.*s", (int)(to - word), word);
    return text;
}

static void take_command_line(void *data, char *line)
{
    struct command *command = data;
    line = hf_trim(line);
    if (!*line || *line == '#')
        return;
    if (command->count && !command->continued && strcmp(command->words[command->count - 1], ":"))
        *HF_APPEND(command->words, command->count) = ":";
    char *last = line + strlen(line) - 1;
    if ((command->continued = *last == '\\'))
        *last = '\0';
    while (*line && *line != '#')
        line = space_length(line) ? line + space_length(line) : take_word(command, line);
}

char **hf_command_file_read(const char *path)
{
    struct command command = {0};
    hf_text_file_read(path, HF_LAUNCH_FILE, take_command_line, &command);
    *HF_APPEND(command.words, command.count) = NULL;
    return command.words;
}
