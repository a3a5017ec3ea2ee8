#include "daemon/main/config_file.h"

#include <ctype.h>
#include <string.h>

#include "proto/cli/text_file.h"
#include "proto/cli/usage.h"

#define BLANKS " \t\f\v"

/* Replaces the Unicode spaces and curly quotes of text pasted from a web page with ASCII ones. */
static void simplify(char *text)
{
    static const struct {
        const char *from;
        char to;
    } changes[] = {{"\ufeff", ' '}, {"\u00a0", ' '},  {"\u201c", '"'},
                   {"\u201d", '"'}, {"\u2018", '\''}, {"\u2019", '\''}};
    for (size_t i = 0; i < HF_COUNT_OF(changes); i++)
        hf_replace_all(text, changes[i].from, changes[i].to);
}

/* Returns the value without its quotes, trailing comment and blanks. Returns NULL if a quote is not closed, or if other
 * text follows the closing quote. */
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

static void read_line(void *data, char *line)
{
    void (**take)(const char *name, const char *value) = data;
    simplify(line);
    line += strspn(line, BLANKS);
    if (!*line || strchr("#;", *line) || !strncasecmp(line, "[holdfast", strlen("[holdfast")))
        return;
    char *name = line + strspn(line, "-"), *name_end = name + strcspn(name, BLANKS "=:");
    char *rest = name_end + strspn(name_end, BLANKS);
    /* Skip the "=" or ":" between name and value, but keep a colon that begins the value, as in "listen :7477". */
    rest += *rest == '=' || (*rest == ':' && (rest == name_end || isspace((unsigned char)rest[1])));
    char *value = value_in(rest + strspn(rest, BLANKS));
    *name_end = '\0';
    for (char *at = name; *at; at++)
        *at = *at == '_' ? '-' : (char)tolower((unsigned char)*at);
    if (!value)
        hf_usage_error("the quotes must enclose the whole value of %s", name);
    (*take)(name, value);
}

void hf_config_file_read(const char *path, void (*take)(const char *name, const char *value))
{
    hf_text_file_read(path, HF_CONFIG_FILE, read_line, &take);
}
