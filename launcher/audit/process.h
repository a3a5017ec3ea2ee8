/* Replacements for the libc functions that the audit library needs. If the audit library linked libc, the dynamic
 * loader would load a second copy of libc, which would slow the start of every command in a rank's shell script. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

extern char **hf_argv, **hf_environment;
extern size_t hf_page_bytes;

void hf_process_start(char **argv, char **environment);

/* Makes a system call. Returns its result, or -errno on failure. */
long hf_system_call(long number, long first, long second, long third, long fourth, long fifth, long sixth);
#define HF_SYSCALL(name, first, second, third, fourth) \
    hf_system_call(SYS_##name, (long)(first), (long)(second), (long)(third), (long)(fourth), 0, 0)

/* Returns the rest of `text` after `prefix`, or NULL if `text` does not start with `prefix`. */
const char *hf_after(const char *text, const char *prefix);
bool hf_same_text(const char *left, const char *right);
const char *hf_base_name(const char *path);
size_t hf_read_number(const char *text);

/* Like getenv, but `prefix` is the variable's name followed by "=". */
const char *hf_variable(const char *prefix);

enum { HF_TEXT_BYTES = 4096 };

/* A NUL-terminated string of bounded size. What does not fit is dropped. */
struct hf_text {
    size_t length;
    char bytes[HF_TEXT_BYTES];
};

/* Concatenates the NULL-terminated list `parts` into `text`, and returns the string. */
const char *hf_text_of(struct hf_text *text, const char *const parts[]);
#define HF_TEXT(text, ...) hf_text_of(text, (const char *const[]){__VA_ARGS__, NULL})

const char *hf_digits(char room[24], size_t number);
#define HF_DIGITS(number) hf_digits((char[24]){0}, number)

/* hf_real_path stores the resolved `path` in `text`, and hf_file_start stores the file's first bytes there. Both return
 * the stored string, which is empty on failure. */
const char *hf_real_path(struct hf_text *text, const char *path);
const char *hf_file_start(struct hf_text *text, const char *path);

/* Whether an ancestor of this process, below the daemon, has initialized MPI. If so, that ancestor is the rank. */
bool hf_has_rank_above(void);
