#include "daemon/main/config_file.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

#define BLANKS " \t\f\v"

enum { FILE_LIMIT = HF_MIB };

static void replace_all(char *text, const char *from, char to)
{
    char *end = text;
    for (const char *at = text; *at;) {
        bool found = !strncmp(at, from, strlen(from));
        *end++ = found ? to : *at;
        at += found ? strlen(from) : 1;
    }
    *end = '\0';
}

/* Line ends of any system, a byte-order mark, and the spaces and quotes that text pasted from a web page has. */
static void simplify(char *text)
{
    static const struct {
        const char *from;
        char to;
    } changes[] = {{"\r\n", '\n'},  {"\r", '\n'},    {"\ufeff", ' '},  {"\u00a0", ' '},
                   {"\u201c", '"'}, {"\u201d", '"'}, {"\u2018", '\''}, {"\u2019", '\''}};
    for (size_t i = 0; i < HF_COUNT_OF(changes); i++)
        replace_all(text, changes[i].from, changes[i].to);
}

/* Cuts off the quotes, or the comment and the blanks. Returns NULL if the quotes do not enclose all of the value. */
static char *value_in(char *text)
{
    if (*text == '"' || *text == '\'') {
        char *closing = strchr(text + 1, *text), *rest = closing ? closing + 1 + strspn(closing + 1, BLANKS) : NULL;
        if (!rest || (*rest && !strchr("#;", *rest)))
            return NULL;
        *closing = '\0';
        return text + 1;
    }
    char *end = text;
    while (*end && !(strchr("#;", *end) && (end == text || isspace((unsigned char)end[-1]))))
        end++;
    while (end > text && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return text;
}

static char *read_line(char *line, char *(*take)(const char *name, const char *value))
{
    line += strspn(line, BLANKS);
    if (!*line || strchr("#;", *line) || !strncasecmp(line, "[holdfast", strlen("[holdfast")))
        return NULL;
    char *name = line + strspn(line, "-"), *name_end = name + strcspn(name, BLANKS "=:");
    char *rest = name_end + strspn(name_end, BLANKS);
    /* A colon after a blank may begin the value, as in "listen :7477". */
    rest += *rest == '=' || (*rest == ':' && (rest == name_end || isspace((unsigned char)rest[1])));
    char *value = value_in(rest + strspn(rest, BLANKS));
    *name_end = '\0';
    for (char *at = name; *at; at++)
        *at = *at == '_' ? '-' : (char)tolower((unsigned char)*at);
    return value ? take(name, value) : hf_format("the quotes must enclose the whole value of %s", name);
}

char *hf_config_file_read(const char *path, char *(*take)(const char *name, const char *value))
{
    FILE *file = fopen(path, "re");
    if (!file)
        return hf_format("cannot read %s: %s", path, strerror(errno));
    char *text = hf_allocate(FILE_LIMIT + 2), *problem = NULL;
    size_t size = fread(text, 1, FILE_LIMIT + 1, file);
    if (ferror(file))
        problem = hf_format("cannot read %s: %s", path, strerror(errno));
    else if (size > FILE_LIMIT)
        problem = hf_format("%s: a config file has at most 1 MiB", path);
    else if (strlen(text) < size)
        problem = hf_format("%s has zero bytes in it, as UTF-16 does; save it as UTF-8 text", path);
    fclose(file);
    simplify(text);
    char *rest = text;
    for (unsigned number = 1; !problem && rest; number++) {
        char *cause = read_line(strsep(&rest, "\n"), take);
        problem = cause ? hf_format("%s:%u: %s", path, number, cause) : NULL;
        free(cause);
    }
    free(text);
    return problem;
}
