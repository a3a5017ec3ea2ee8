#include "tests/sim/meter.h"

#include <malloc.h>
#include <stdlib.h>
#include <time.h>

#include "proto/base/util.h"

static struct meter *running;
static uint64_t since_ns;

struct meter *meter_switch_to(struct meter *meter)
{
    struct meter *before = running;
    if (!before && !meter)
        return NULL;
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    uint64_t now_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    if (before)
        before->turn_ns += now_ns - since_ns;
    since_ns = now_ns;
    running = meter;
    return before;
}

void meter_end_turn(void)
{
    struct meter *meter = meter_switch_to(NULL);
    if (!meter)
        return;
    meter->longest_turn_ns = HF_MAX(meter->longest_turn_ns, meter->turn_ns);
    meter->turn_ns = 0;
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
/* These stand in for glibc's, also within protobuf-c. */
#define EXPORTED __attribute__((visibility("default")))
void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *memory, size_t size) __asm__("__libc_realloc");
void glibc_free(void *memory) __asm__("__libc_free");

static void *charge(void *memory, int sign)
{
    if (running && memory) {
        running->bytes += sign * (int64_t)(malloc_usable_size(memory) + sizeof(size_t));
        running->most_bytes = HF_MAX(running->most_bytes, running->bytes);
    }
    return memory;
}

EXPORTED void *malloc(size_t size)
{
    return charge(glibc_malloc(size), 1);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return charge(glibc_calloc(count, size), 1);
}

EXPORTED void *realloc(void *memory, size_t size)
{
    return charge(glibc_realloc(charge(memory, -1), size), 1);
}

EXPORTED void free(void *memory)
{
    glibc_free(charge(memory, -1));
}
#endif
