#include "daemon/base/proc_fs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    STATE = 3,
    FLAGS = 9,
    USER_TICKS = 14,
    SYSTEM_TICKS = 15,
    THREADS = 20,
    RESIDENT_PAGES = 24,
    CAUGHT = 34,
    ENVIRONMENT_END = 51,
    EXIT_STATUS = 52,
    FIELD_COUNT
};

/* The kernel's PF_EXITING and PF_SIGNALED. */
enum { EXITING = 0x4, SIGNALED = 0x400 };

bool hf_proc_fs_read(pid_t pid, const char *name, char *text, size_t room)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, text, room - 1);
    close(fd);
    text[size > 0 ? size : 0] = 0;
    return size > 0;
}

/* Parses /proc/PID/stat into numbers. The STATE field is a letter, so it is stored as that character's code. */
static bool read_stat(pid_t pid, unsigned long long fields[FIELD_COUNT])
{
    char text[2048];
    if (!hf_proc_fs_read(pid, "stat", text, sizeof text))
        return false;
    /* Skip the command's name, which may itself contain spaces and parentheses. */
    const char *at = strrchr(text, ')');
    for (int field = STATE; field < FIELD_COUNT; field++) {
        if (!at || !(at = strchr(at, ' ')))
            return false;
        at++;
        fields[field] = field == STATE ? (unsigned char)*at : strtoull(at, NULL, 10);
    }
    return true;
}

struct hf_process_usage hf_proc_fs_usage(pid_t pid)
{
    unsigned long long fields[FIELD_COUNT];
    if (!read_stat(pid, fields))
        return (struct hf_process_usage){0};
    return (struct hf_process_usage){
        .stopped = fields[STATE] == 'T' || fields[STATE] == 't',
        .threads = (uint32_t)fields[THREADS],
        .cpu_ms = (fields[USER_TICKS] + fields[SYSTEM_TICKS]) * 1000 / (uint64_t)sysconf(_SC_CLK_TCK),
        .resident_bytes = fields[RESIDENT_PAGES] * (uint64_t)sysconf(_SC_PAGESIZE),
    };
}

bool hf_proc_fs_exit_status(pid_t pid, int *status)
{
    unsigned long long fields[FIELD_COUNT];
    /* A status of 0 with PF_SIGNALED is not final: the kernel sets that flag a moment before the exit status. */
    if (!read_stat(pid, fields) || !(fields[FLAGS] & EXITING) || (!fields[EXIT_STATUS] && fields[FLAGS] & SIGNALED))
        return false;
    *status = (int)fields[EXIT_STATUS];
    return true;
}

bool hf_proc_fs_catches(pid_t pid, int number)
{
    unsigned long long fields[FIELD_COUNT];
    return read_stat(pid, fields) && fields[CAUGHT] >> (number - 1) & 1;
}

bool hf_proc_fs_is_changing(pid_t pid)
{
    unsigned long long fields[FIELD_COUNT];
    return !read_stat(pid, fields) || !fields[ENVIRONMENT_END];
}
