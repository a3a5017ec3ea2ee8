#include "libmpi/snapshot/proc_fs.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "proto/base/folder.h"

#define OWN "/proc/self/"

enum { PATH_BYTES = 96 };

size_t hf_read_own(char *text, size_t room, const char *format, ...)
{
    char path[PATH_BYTES] = OWN;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + strlen(OWN), sizeof path - strlen(OWN), format, arguments);
    va_end(arguments);
    size_t size = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    for (ssize_t got; fd >= 0 && (got = read(fd, text + size, room - 1 - size)) > 0;)
        size += (size_t)got;
    if (fd >= 0)
        close(fd);
    text[size] = '\0';
    return size;
}

struct visitor {
    bool (*visit)(int number, void *data);
    void *data;
    bool lists_descriptors;
};

static bool visit_name(int folder, const char *name, void *data)
{
    const struct visitor *visitor = data;
    int number = (int)strtol(name, NULL, 10);
    return (visitor->lists_descriptors && number == folder) || visitor->visit(number, visitor->data);
}

bool hf_each_own(const char *folder, bool (*visit)(int number, void *data), void *data)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, OWN "%s", folder);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_through = hf_folder_each(fd, visit_name, &(struct visitor){visit, data, !strcmp(folder, "fd")});
    close(fd);
    return is_through;
}

bool hf_map_line_read(char **text, struct hf_map_line *line)
{
    char *at = *text, *end = strchr(at, '\n');
    if (!end)
        return false;
    *end = '\0';
    *text = end + 1;
    line->span.start = strtoul(at, &at, 16);
    line->span.end = strtoul(at + 1, &at, 16);
    line->protection =
        (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) | (at[3] == 'x' ? PROT_EXEC : 0);
    line->is_shared = at[4] == 's';
    line->offset = strtoull(at + 5, &at, 16);
    /* Skip the device and the inode, which come before the name. */
    at = strchrnul(strchrnul(at + 1, ' ') + 1, ' ');
    line->name = at + strspn(at, " ");
    return true;
}

bool hf_is_kernels_mapping(const struct hf_map_line *line)
{
    return !strcmp(line->name, "[vdso]") || !strncmp(line->name, "[vvar", strlen("[vvar"));
}

bool hf_name_is_deleted(const char *name)
{
    size_t length = strlen(name), mark = strlen(" (deleted)");
    return length > mark && !strcmp(name + length - mark, " (deleted)");
}

int hf_open_again(int fd, int flags)
{
    char link[48];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return open(link, flags | O_CLOEXEC);
}
