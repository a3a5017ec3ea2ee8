#include "libmpi/base/profile.h"

#include <string.h>
#include <time.h>

#include "libmpi/base/integer_handles.h"
#include "libmpi/base/stack.h"

enum { FIRST_INTERVAL_BITS = 16 };

struct hf_profile hf_profile;

/* A moment on both clocks, since which this process has not been restored. */
static uint64_t mark_ticks, mark_ns;
static uint64_t snapshot_began_ticks;
static struct hf_module bindings[HF_BINDING_KINDS];

static _Thread_local struct {
    uintptr_t callers[HF_BINDING_KINDS];
    uint64_t waiting_ns;
    bool polled_in_vain;
} own __attribute__((tls_model("initial-exec")));

static void note_caller(enum hf_binding_kind kind, const void *caller)
{
    own.callers[kind] = (uintptr_t)caller;
    if (HF_UNLIKELY(!__atomic_load_n(&bindings[kind].end, __ATOMIC_ACQUIRE))) {
        struct hf_module module = hf_module_at((uintptr_t)__builtin_return_address(0));
        __atomic_store_n(&bindings[kind].start, module.start, __ATOMIC_RELAXED);
        __atomic_store_n(&bindings[kind].end, module.end, __ATOMIC_RELEASE);
    }
}

static void set_mark(void)
{
    mark_ticks = hf_profile_ticks();
    mark_ns = hf_now_ns();
}

void hf_profile_start(void)
{
    if (hf_profile.is_on)
        return;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    set_mark();
    hf_profile.began_ticks = mark_ticks;
    hf_profile.began_us = (uint64_t)now.tv_sec * 1000 * 1000 + (uint64_t)now.tv_nsec / 1000;
    hf_profile.interval_bits = FIRST_INTERVAL_BITS;
    hf_profile.is_on = true;
    MPIX_For_bindings.note_caller = note_caller;
}

double hf_profile_ns_per_tick(void)
{
    return (double)(hf_now_ns() - mark_ns) / (double)(hf_profile_ticks() - mark_ticks);
}

static void widen_intervals(void)
{
    struct hf_interval *all = hf_profile.timeline;
    for (size_t i = 0; i < HF_PROFILE_INTERVALS; i += 2)
        all[i / 2] = (struct hf_interval){all[i].ticks + all[i + 1].ticks, all[i].waiting_ns + all[i + 1].waiting_ns};
    memset(all + HF_PROFILE_INTERVALS / 2, 0, HF_PROFILE_INTERVALS / 2 * sizeof *all);
    hf_profile.interval_bits++;
}

static __attribute__((noinline)) void spread_over_intervals(uint64_t from, uint64_t to, uint64_t waiting_ns)
{
    while (to >> hf_profile.interval_bits >= HF_PROFILE_INTERVALS)
        widen_intervals();
    for (uint64_t at = from, next; at < to; at = next) {
        uint64_t index = at >> hf_profile.interval_bits;
        next = HF_MIN(to, (index + 1) << hf_profile.interval_bits);
        hf_profile.timeline[index].ticks += next - at;
        hf_profile.timeline[index].waiting_ns +=
            (uint64_t)((double)waiting_ns * (double)(next - at) / (double)(to - from));
    }
}

static __attribute__((noinline)) struct hf_call_site *add_site(uint64_t key, const char *call, uintptr_t address)
{
    struct hf_call_site *site = hf_duplicate(&(struct hf_call_site){.call = call, .address = address}, sizeof *site);
    hf_map_put(&hf_profile.sites, key, site);
    return site;
}

/* Asking the system's clock in each test that finds nothing would double its cost. */
static uint64_t roughly_in_ns(uint64_t ticks)
{
    static double ns_per_tick;
    static unsigned uses;
    if (uses++ % 1024 == 0)
        ns_per_tick = hf_profile_ns_per_tick();
    return (uint64_t)((double)ticks * ns_per_tick);
}

void hf_profile_leave(uint64_t began_ticks, const char *call, const void *return_address, uint64_t bytes)
{
    /* The counters of two processors may differ by a little. */
    uint64_t now = hf_profile_ticks(), ticks = now > began_ticks ? now - began_ticks : 0;
    uint64_t waiting_ns = own.polled_in_vain ? roughly_in_ns(ticks) : own.waiting_ns;
    own.waiting_ns = own.polled_in_vain = false;
    uintptr_t address = (uintptr_t)return_address;
    for (int kind = 0; kind < HF_BINDING_KINDS; kind++)
        if (address < bindings[kind].end && address >= bindings[kind].start)
            address = own.callers[kind];
    uint64_t key = hf_hash_add((uintptr_t)call, address);
    struct hf_call_site *site = hf_map_get(&hf_profile.sites, key);
    if (HF_UNLIKELY(!site))
        site = add_site(key, call, address - 1);
    site->count++;
    site->ticks += ticks;
    site->waiting_ns += waiting_ns;
    site->bytes += bytes;
    uint64_t from = began_ticks - HF_MIN(began_ticks, hf_profile.began_ticks), index = from >> hf_profile.interval_bits;
    if (index >= HF_PROFILE_INTERVALS || index != (from + ticks) >> hf_profile.interval_bits) {
        spread_over_intervals(from, from + ticks, waiting_ns);
        return;
    }
    hf_profile.timeline[index].ticks += ticks;
    hf_profile.timeline[index].waiting_ns += waiting_ns;
}

static struct hf_peer_profile *profile_of(uint32_t proc)
{
    struct hf_peer_profile *peer = hf_map_get(&hf_profile.peers, proc);
    if (HF_UNLIKELY(!peer))
        hf_map_put(&hf_profile.peers, proc, peer = hf_duplicate(&(struct hf_peer_profile){.proc = proc}, sizeof *peer));
    return peer;
}

void hf_profile_waited(uint64_t since_ns, int32_t proc)
{
    /* A wait that began before a restore has its start on another clock. */
    uint64_t now_ns = hf_now_ns(), ns = now_ns - (since_ns < mark_ns || since_ns > now_ns ? mark_ns : since_ns);
    own.waiting_ns += ns;
    if (proc >= 0)
        profile_of((uint32_t)proc)->waiting_ns += ns;
}

void hf_profile_polled_in_vain(void)
{
    own.polled_in_vain = true;
}

void hf_profile_count_message(uint32_t proc, uint64_t bytes)
{
    int size_class = bytes ? 64 - __builtin_clzll(bytes) : 0;
    hf_profile.messages[size_class]++;
    hf_profile.message_bytes[size_class] += bytes;
    profile_of(proc)->bytes_sent += bytes;
}

void hf_profile_snapshot_begins(void)
{
    snapshot_began_ticks = hf_profile_ticks();
    hf_profile.snapshots++;
}

void hf_profile_snapshot_ends(void)
{
    hf_profile.snapshot_ticks += snapshot_began_ticks ? hf_profile_ticks() - snapshot_began_ticks : 0;
    snapshot_began_ticks = 0;
}

void hf_profile_restored(void)
{
    hf_profile.tick_shift += snapshot_began_ticks - hf_profile_ticks();
    snapshot_began_ticks = 0;
    set_mark();
}
