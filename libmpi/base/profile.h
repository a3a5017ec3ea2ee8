/* What a rank measures under `mpiexec --profile`. It is guarded by the library's lock. Without that option, each of
 * these hooks costs one test of a flag. */
#pragma once

#include "proto/base/map.h"

enum { HF_PROFILE_INTERVALS = 256, HF_SIZE_CLASSES = 65 };

struct hf_call_site {
    const char *call;
    uintptr_t address;
    uint64_t count, ticks, waiting_ns, bytes;
};

struct hf_peer_profile {
    uint32_t proc;
    uint64_t bytes_sent, waiting_ns;
};

extern struct hf_profile {
    bool is_on;
    /* Added to the processor's counter, so that ticks go on from where they were when the process is restored. */
    uint64_t tick_shift;
    uint64_t began_ticks, began_us;
    struct hf_map sites, peers;
    uint64_t messages[HF_SIZE_CLASSES], message_bytes[HF_SIZE_CLASSES];
    /* An interval has 2^interval_bits ticks. Pairs of them are merged as the job goes on. */
    unsigned interval_bits;
    struct hf_interval {
        uint64_t ticks, waiting_ns;
    } timeline[HF_PROFILE_INTERVALS];
    uint64_t snapshots, snapshot_ticks;
} hf_profile __attribute__((visibility("hidden")));

/* The processor's counter is read in half the time of the system's clock. */
static inline uint64_t hf_profile_ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc() + hf_profile.tick_shift;
#else
    return hf_now_ns() + hf_profile.tick_shift;
#endif
}

/* Does nothing if it has been called before. */
void hf_profile_start(void);
double hf_profile_ns_per_tick(void);

/* An entry point calls the first, and then the second unless the first gave 0. */
static inline uint64_t hf_profile_enter(void)
{
    return HF_UNLIKELY(hf_profile.is_on) ? hf_profile_ticks() : 0;
}

void hf_profile_leave(uint64_t began_ticks, const char *call, const void *return_address, uint64_t bytes);

/* The present call has had nothing to do since `since_ns`. It was waiting for `proc`, unless that is negative. */
void hf_profile_waited(uint64_t since_ns, int32_t proc);

/* The present call is a test that found nothing, so all of it counts as waiting. */
void hf_profile_polled_in_vain(void);

void hf_profile_count_message(uint32_t proc, uint64_t bytes);

static inline void hf_profile_message(uint32_t proc, uint64_t bytes)
{
    if (HF_UNLIKELY(hf_profile.is_on))
        hf_profile_count_message(proc, bytes);
}

/* Call these around the time for which a snapshot holds the program up, and the third in a restored process. */
void hf_profile_snapshot_begins(void);
void hf_profile_snapshot_ends(void);
void hf_profile_restored(void);
