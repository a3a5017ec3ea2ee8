/* Small things that every program needs: memory, the clock, randomness. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HF_COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define HF_CONTAINER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define HF_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HF_MAX(a, b) ((a) > (b) ? (a) : (b))
#define HF_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define HF_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define HF_UNUSED __attribute__((unused))
#define HF_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

enum { HF_KIB = 1024, HF_MIB = 1024 * 1024 };

/* These allocators never return NULL: they end the process if no memory can be found. Use malloc instead for sizes that
 * users choose. */
void *hf_allocate(size_t size) __attribute__((returns_nonnull)); /* zeroed */
void *hf_reallocate(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
void *hf_duplicate(const void *memory, size_t size) __attribute__((returns_nonnull));
char *hf_format(const char *format, ...) HF_PRINTF(1, 2) __attribute__((returns_nonnull));

/* Grows a heap array by one element, increments `count`, and returns a pointer to the new element. */
#define HF_APPEND(array, count) ((array) = hf_make_room(array, count, sizeof *(array)), &(array)[(count)++])
void *hf_make_room(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* memcpy, inlined for the sizes that short messages commonly have. */
static inline void hf_copy(void *to, const void *from, size_t size)
{
    if (size >= 8 && size <= 16) {
        __builtin_memcpy(to, from, 8);
        __builtin_memcpy((char *)to + size - 8, (const char *)from + size - 8, 8);
    } else if (size == 4) {
        __builtin_memcpy(to, from, 4);
    } else if (size) {
        __builtin_memcpy(to, from, size);
    }
}

/* Whether `ulimit -f` allows a file of this size. If not, sets errno to EFBIG. Check before growing a file, even a
 * memfd, since exceeding the limit raises SIGXFSZ. */
bool hf_file_may_reach(uint64_t bytes);

/* These return the time on a monotonic clock that is the same for all processes on a machine. */
uint64_t hf_now_ns(void);
uint64_t hf_now_ms(void);

/* Waits up to `limit_ms` for one of poll's `events` or a hang-up on `fd`, and returns whether it came. Use it instead
 * of plain poll, which a signal can make fail with EINTR even if its timeout is 0. */
bool hf_fd_is_ready(int fd, short events, int limit_ms);

void hf_random_bytes(void *bytes, size_t size);
uint64_t hf_random_id(void); /* never 0 */

/* Returns a non-cryptographic hash of `text`. Pass 0 as `seed`, or an earlier result to hash several texts together. */
uint64_t hf_hash_text(uint64_t seed, const char *text);

/* Like hf_hash_text, but ignores letter case. */
uint64_t hf_hash_name(const char *name);

/* Combines numbers into one key for an hf_map. `hash` is the first number, or the previous call's result. */
static inline uint64_t hf_hash_add(uint64_t hash, uint64_t number)
{
    return hash * 0x9e3779b97f4a7c15u + number;
}

/* Replaces control characters and invalid UTF-8 bytes with '?', so that a user's text cannot control a terminal. */
void hf_make_printable(char *text);
