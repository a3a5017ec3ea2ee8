#include "launcher/audit/process.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

char **hf_argv, **hf_environment;
size_t hf_page_bytes;

void hf_process_start(char **argv, char **environment)
{
    hf_argv = argv;
    hf_environment = environment;
    /* The auxiliary vector follows the environment. */
    while (*environment++)
        continue;
    for (const ElfW(auxv_t) *entry = (const void *)environment; entry->a_type != AT_NULL; entry++)
        hf_page_bytes = entry->a_type == AT_PAGESZ ? entry->a_un.a_val : hf_page_bytes;
}

long hf_system_call(long number, long first, long second, long third, long fourth, long fifth, long sixth)
{
#if defined __x86_64__
    register long r10 __asm__("r10") = fourth, r8 __asm__("r8") = fifth, r9 __asm__("r9") = sixth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    long result = syscall(number, first, second, third, fourth, fifth, sixth);
    return result < 0 ? -errno : result;
#endif
}

const char *hf_after(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (*text != *prefix)
            return NULL;
    return text;
}

bool hf_same_text(const char *left, const char *right)
{
    const char *rest = hf_after(left, right);
    return rest && !*rest;
}

static const char *after_last(const char *text, char mark)
{
    for (const char *at = text; *at; at++)
        if (*at == mark)
            text = at + 1;
    return text;
}

const char *hf_base_name(const char *path)
{
    return after_last(path, '/');
}

size_t hf_read_number(const char *text)
{
    size_t number = 0;
    for (; text && *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (size_t)(*text - '0');
    return number;
}

const char *hf_variable(const char *prefix)
{
    const char *value = NULL;
    for (char **variable = hf_environment; *variable && !value; variable++)
        value = hf_after(*variable, prefix);
    return value;
}

static const char *end_at(struct hf_text *text, long length)
{
    text->length = length > 0 ? (size_t)length : 0;
    text->bytes[text->length] = '\0';
    return text->bytes;
}

const char *hf_text_of(struct hf_text *text, const char *const parts[])
{
    long length = 0;
    for (; *parts; parts++)
        for (const char *at = *parts; *at && length < HF_TEXT_BYTES - 1; at++)
            text->bytes[length++] = *at;
    return end_at(text, length);
}

const char *hf_digits(char room[24], size_t number)
{
    char *at = room + 23;
    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    return at;
}

const char *hf_real_path(struct hf_text *text, const char *path)
{
    long fd = HF_SYSCALL(openat, AT_FDCWD, path, O_PATH | O_CLOEXEC, 0);
    if (fd < 0)
        return end_at(text, 0);
    HF_TEXT(text, "/proc/self/fd/", HF_DIGITS((size_t)fd));
    end_at(text, HF_SYSCALL(readlinkat, AT_FDCWD, text->bytes, text->bytes, HF_TEXT_BYTES - 1));
    HF_SYSCALL(close, fd, 0, 0, 0);
    return text->bytes;
}

const char *hf_file_start(struct hf_text *text, const char *path)
{
    long fd = HF_SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC, 0);
    end_at(text, HF_SYSCALL(read, fd, text->bytes, HF_TEXT_BYTES - 1, 0));
    HF_SYSCALL(close, fd, 0, 0, 0);
    return text->bytes;
}

/* Whether /proc/PID/maps contains the text `name`. The first character of `name` must occur only once in `name`,
 * because the search never backtracks. */
static bool maps_file(size_t pid, const char *name)
{
    struct hf_text text;
    long fd = HF_SYSCALL(openat, AT_FDCWD, HF_TEXT(&text, "/proc/", HF_DIGITS(pid), "/maps"), O_RDONLY | O_CLOEXEC, 0);
    const char *wanted = name;
    while (*wanted && *end_at(&text, HF_SYSCALL(read, fd, text.bytes, HF_TEXT_BYTES - 1, 0)))
        for (const char *at = text.bytes; *at && *wanted; at++)
            wanted = *at == *wanted ? wanted + 1 : name + (*at == *name);
    HF_SYSCALL(close, fd, 0, 0, 0);
    return !*wanted;
}

static size_t parent_of(size_t pid)
{
    struct hf_text text;
    /* In /proc/PID/stat, "(command)" is followed by the state's letter and the parent's pid. */
    const char *rest = after_last(hf_file_start(&text, HF_TEXT(&text, "/proc/", HF_DIGITS(pid), "/stat")), ')');
    return *rest ? hf_read_number(rest + sizeof " S " - 1) : 0;
}

bool hf_has_rank_above(void)
{
    /* Only ranks and their daemon map the job's control block. Find the nearest ancestor that maps it: that ancestor is
     * a rank if it also maps the MPI library, and otherwise the daemon. */
    for (size_t pid = (size_t)HF_SYSCALL(getppid, 0, 0, 0, 0); pid > 1; pid = parent_of(pid))
        if (maps_file(pid, ":holdfast-control"))
            return maps_file(pid, "/libmpi_abi.so");
    return false;
}
