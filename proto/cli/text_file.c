#include "proto/cli/text_file.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <string.h>
#include <unistd.h>

#include "proto/cli/usage.h"
#include "proto/wire/socket.h"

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

static struct hf_buffer read_whole(const char *path, struct hf_text_format format)
{
    struct hf_buffer text = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = -1;
    while (fd >= 0 && (got = hf_unix_receive(fd, &text, NULL)) > 0)
        if (text.size > (size_t)format.limit_mib * HF_MIB)
            hf_usage_error("%s is longer than %u MiB", path, format.limit_mib);
    if (got < 0)
        hf_usage_error("cannot read %s: %s", path, strerror(errno));
    close(fd);
    if (format.may_be_utf16 && (starts_with(&text, "\xff\xfe") || starts_with(&text, "\xfe\xff")))
        convert_from_utf16(path, &text);
    return text;
}

void hf_text_file_read(const char *path, struct hf_text_format format, void (*take)(void *data, char *line), void *data)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct hf_buffer text = read_whole(path, format);
    hf_buffer_append(&text, "", 1);
    char *line = (char *)hf_buffer_data(&text), *end = line + text.size - 1;
    for (unsigned number = 1; line < end; number++) {
        hf_usage_source(path, number);
        char *ending = line + strcspn(line, "\r\n");
        if (!*ending && ending < end)
            hf_usage_error("this is not text: it has zero bytes in it, as UTF-16 does; save it as UTF-8");
        char *next = ending + 1 + (ending[0] == '\r' && ending[1] == '\n');
        *ending = '\0';
        /* Skip a byte order mark on any line, since files may have been joined with cat. */
        take(data, line + (strncmp(line, byte_order_mark, 3) ? 0 : 3));
        line = next;
    }
    hf_usage_source(NULL, 0);
    hf_buffer_clear(&text);
}

void hf_replace_all(char *text, const char *from, char to)
{
    char *end = text;
    for (const char *at = text; *at;) {
        bool found = !strncmp(at, from, strlen(from));
        *end++ = found ? to : *at;
        at += found ? strlen(from) : 1;
    }
    *end = '\0';
}
