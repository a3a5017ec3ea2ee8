/* Macros and helpers for the undo library's wrappers of libc functions. */
#pragma once

#include <stdbool.h>

#define HF_EXPORT __attribute__((visibility("default")))

#define HF_LIST_WRAPPER(name, wrapper) \
    static struct hf_real real_##name  \
        __attribute__((section("hf_reals"), used, aligned(8))) = {#name, NULL, (void *)wrapper}

/* Defines a wrapper that replaces libc's function `name`. The wrapper's body calls libc's function as REAL(name). */
#define HF_WRAP(type, name, ...)                               \
    HF_EXPORT type wrapped_##name(__VA_ARGS__) __asm__(#name); \
    HF_LIST_WRAPPER(name, wrapped_##name);                     \
    type wrapped_##name(__VA_ARGS__)

#define HF_ALSO(name, other)                \
    HF_LIST_WRAPPER(other, wrapped_##name); \
    HF_EXPORT extern __typeof__(wrapped_##name) also_##other __asm__(#other) __attribute__((alias(#name)))

#define REAL(name) ((__typeof__(wrapped_##name) *)hf_real_function(&real_##name))

struct hf_real {
    const char *name;
    void *function, *wrapper;
};

/* The bounds of the array of all wrappers. The linker defines them for the section that HF_LIST_WRAPPER fills. */
extern struct hf_real hf_first_real[] __asm__("__start_hf_reals") __attribute__((visibility("hidden")));
extern struct hf_real hf_end_of_reals[] __asm__("__stop_hf_reals") __attribute__((visibility("hidden")));

#define HF_EACH_WRAPPER(each) for (struct hf_real *each = hf_first_real; each < hf_end_of_reals; each++)

bool hf_is_logging(void);

void *hf_real_function(struct hf_real *real);

/* These two calls bracket a wrapper's logging of a change and the change itself, so that no snapshot is taken in
 * between. hf_change_begin returns false if the change is not to be logged, as when the undo library itself makes it.
 * Pass that result to hf_change_end, which preserves errno. */
bool hf_change_begin(void);
void hf_change_end(bool has_begun);

void hf_note_restored_thread(void);
