/* What the audit library needs of libc, which it does without: the dynamic loader would give it a second copy, and
 * every command of a rank's script would start that much later. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

extern char **hf_argv, **hf_environment;

/* Returns minus the errno on failure. */
long hf_system_call(long number, long first, long second, long third, long fourth);
#define HF_SYSCALL(name, first, second, third, fourth) \
    hf_system_call(SYS_##name, (long)(first), (long)(second), (long)(third), (long)(fourth))

/* What follows `prefix`, or NULL if `text` does not start with it. */
const char *hf_after(const char *text, const char *prefix);
bool hf_same_text(const char *left, const char *right);
const char *hf_base_name(const char *path);
size_t hf_read_number(const char *text);

/* `prefix` is the name and an equals sign. */
const char *hf_variable(const char *prefix);

enum { HF_TEXT_BYTES = 4096 };

/* Ends in a null. What does not fit is dropped. */
struct hf_text {
    size_t length;
    char bytes[HF_TEXT_BYTES];
};

/* `parts` ends with NULL. */
const char *hf_text_of(struct hf_text *text, const char *const parts[]);
#define HF_TEXT(text, ...) hf_text_of(text, (const char *const[]){__VA_ARGS__, NULL})

const char *hf_digits(char room[24], size_t number);
#define HF_DIGITS(number) hf_digits((char[24]){0}, number)

/* These give an empty text on failure. */
const char *hf_real_path(struct hf_text *text, const char *path);
const char *hf_file_start(struct hf_text *text, const char *path);

/* Whether a process above this one, and below the daemon, has initialized MPI. */
bool hf_has_rank_above(void);
