#include "launcher/mpiexec/text_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <string.h>
#include <unistd.h>

#include "launcher/mpiexec/values.h"
#include "proto/wire/socket.h"

enum { FILE_LIMIT = 16 * HF_MIB };

static bool starts_with(const struct hf_buffer *text, const char *mark)
{
    return text->size >= strlen(mark) && !memcmp(hf_buffer_data(text), mark, strlen(mark));
}

static void convert_from_utf16(const char *path, struct hf_buffer *text)
{
    struct hf_buffer converted = {0};
    size_t room = text->size * 2, left = room;
    char *from = (char *)hf_buffer_data(text), *to = (char *)hf_buffer_reserve(&converted, room);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1 || iconv(converter, &from, &text->size, &to, &left) == (size_t)-1)
        hf_usage_error("cannot read %s as UTF-16: %s", path, strerror(errno));
    iconv_close(converter);
    converted.size = room - left;
    hf_buffer_clear(text);
    *text = converted;
}

static struct hf_buffer read_whole(const char *path)
{
    struct hf_buffer text = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = -1;
    while (fd >= 0 && (got = hf_unix_receive(fd, &text, NULL)) > 0)
        if (text.size > FILE_LIMIT)
            hf_usage_error("%s is longer than %d MiB", path, FILE_LIMIT / HF_MIB);
    if (got < 0)
        hf_usage_error("cannot read %s: %s", path, strerror(errno));
    close(fd);
    if (starts_with(&text, "\xff\xfe") || starts_with(&text, "\xfe\xff"))
        convert_from_utf16(path, &text);
    return text;
}

void hf_text_file_read(const char *path, void (*take)(void *data, char *line), void *data)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct hf_buffer text = read_whole(path);
    hf_buffer_append(&text, "", 1);
    char *line = (char *)hf_buffer_data(&text), *end = line + text.size - 1;
    for (unsigned number = 1; line < end; number++) {
        hf_usage_source(path, number);
        char *ending = line + strcspn(line, "\r\n");
        if (!*ending && ending < end)
            hf_usage_error("this is not text");
        char *next = ending + 1 + (ending[0] == '\r' && ending[1] == '\n');
        *ending = '\0';
        /* On any line, since files are put together with cat. */
        take(data, line + (strncmp(line, byte_order_mark, 3) ? 0 : 3));
        line = next;
    }
    hf_usage_source(NULL, 0);
    hf_buffer_clear(&text);
}

struct command {
    char **words;
    size_t count;
    bool continued;
};

/* No-break spaces come with text that was pasted from a page. */
static size_t space_length(const char *text)
{
    return isspace((unsigned char)*text) ? 1 : strncmp(text, "\xc2\xa0", 2) ? 0 : 2;
}

/* Returns what follows the word. */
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
    hf_text_file_read(path, take_command_line, &command);
    *HF_APPEND(command.words, command.count) = NULL;
    return command.words;
}
