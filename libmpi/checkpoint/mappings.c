#include "libmpi/checkpoint/mappings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
    MAPPING_LIMIT = 32,
    CACHE_LINE_BYTES = 64,
    /* Inaccessible bytes on each side of a mapping, so that a program that overruns a neighbouring array faults before
     * it damages its checkpoint. */
    GUARD_BYTES = HF_MIB,
    /* Once this many consecutive pages are written, the rest of their batch (HF_BATCH_PAGES pages) is faulted in with
     * one system call, instead of a page fault for each. */
    DENSE_RUN = 4,
    /* Mappings of at least this size are written with non-temporal stores. Smaller ones fit in the CPU cache, and
     * ordinary stores leave them there for the daemon to read faster. */
    SMALLEST_STREAMED_BYTES = 4 * HF_MIB,
};

/* Whether a batch of pages has been faulted in. POPULATED_AHEAD means faulted in but not yet written. The daemon may
 * free such memory, so hf_mapping_hold resets that state to COLD when the mapping is unpinned. */
enum batch_state { COLD, POPULATED_AHEAD, POPULATED };

struct hf_mapping {
    ino_t file;
    uint64_t offset, bytes, used;
    char *memory;
    uint8_t *batches; /* the state of each batch of HF_BATCH_PAGES pages */
    uint64_t next_index, run;
    _Atomic bool is_held;
};

static struct hf_mapping mappings[MAPPING_LIMIT];

static char *map(struct hf_extent layer, uint64_t bytes)
{
    char *area = mmap(NULL, bytes + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    char *memory =
        mmap(area + GUARD_BYTES, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, layer.fd, (off_t)layer.offset);
    if (memory == MAP_FAILED) {
        munmap(area, bytes + 2 * GUARD_BYTES);
        return NULL;
    }
    madvise(memory, bytes, MADV_DONTFORK);
    madvise(memory, bytes, MADV_DONTDUMP);
    return memory;
}

struct hf_mapping *hf_mapping_of(struct hf_extent layer, uint64_t bytes)
{
    static uint64_t uses;
    struct stat file;
    struct hf_mapping *oldest = mappings;
    if (fstat(layer.fd, &file))
        return NULL;
    for (struct hf_mapping *each = mappings; each < mappings + MAPPING_LIMIT; each++) {
        if (each->memory && each->file == file.st_ino && each->offset == layer.offset && each->bytes == bytes) {
            each->used = ++uses;
            return each;
        }
        oldest = !each->is_held && (oldest->is_held || each->used < oldest->used) ? each : oldest;
    }
    if (oldest->memory)
        munmap(oldest->memory - GUARD_BYTES, oldest->bytes + 2 * GUARD_BYTES);
    free(oldest->batches);
    *oldest = (struct hf_mapping){
        file.st_ino, layer.offset, bytes, ++uses, map(layer, bytes), hf_allocate(bytes / HF_BATCH_BYTES + 1), 0,
        0,           false};
    return oldest->memory ? oldest : NULL;
}

void hf_mappings_forget(void)
{
    for (struct hf_mapping *each = mappings; each < mappings + MAPPING_LIMIT; each++) {
        if (each->memory)
            munmap(each->memory - GUARD_BYTES, each->bytes + 2 * GUARD_BYTES);
        each->memory = NULL;
        each->is_held = false;
    }
}

void hf_mapping_hold(struct hf_mapping *mapping, bool holds)
{
    for (uint64_t i = 0; !holds && i <= mapping->bytes / HF_BATCH_BYTES; i++)
        mapping->batches[i] = mapping->batches[i] == POPULATED ? POPULATED : COLD;
    mapping->is_held = holds;
}

void hf_mapping_populate(struct hf_mapping *mapping, uint64_t first, size_t count)
{
    mapping->batches[first / HF_BATCH_PAGES] = POPULATED_AHEAD;
    madvise(mapping->memory + first * HF_PAGE_BYTES, hf_pages_bytes(mapping->bytes, first, count), MADV_POPULATE_WRITE);
}

static void populate_if_dense(struct hf_mapping *mapping, uint64_t index)
{
    mapping->run = index == mapping->next_index ? mapping->run + 1 : 1;
    mapping->next_index = index + 1;
    if (mapping->run < DENSE_RUN)
        return;
    hf_mapping_populate(mapping, index, HF_BATCH_PAGES - index % HF_BATCH_PAGES);
}

#ifdef __x86_64__
/* Copies a page to `staged`, and also to `goal` unless that is NULL. memcpy is avoided, because for one page it uses an
 * instruction that reads uncached memory at half the speed. If `streams` is set, `goal` is written with non-temporal
 * stores, which avoid reading it into the cache and which memcpy would not use. */
static void copy_page(const char *page, char *staged, char *goal, bool streams)
{
    for (size_t at = 0; at < HF_PAGE_BYTES; at += CACHE_LINE_BYTES) {
#pragma GCC unroll 4
        for (size_t i = 0; i < CACHE_LINE_BYTES / sizeof(__m128i); i++) {
            __m128i bytes = _mm_loadu_si128((const __m128i *)(page + at) + i);
            _mm_store_si128((__m128i *)(staged + at) + i, bytes);
            if (streams)
                _mm_stream_si128((__m128i *)(goal + at) + i, bytes);
            else if (goal)
                _mm_store_si128((__m128i *)(goal + at) + i, bytes);
        }
    }
}
#else
static void copy_page(const char *page, char *staged, char *goal, HF_UNUSED bool streams)
{
    memmove(staged, page, HF_PAGE_BYTES);
    if (goal)
        memcpy(goal, staged, HF_PAGE_BYTES);
}
#endif

void hf_page_copy(const char *page, char *staged, struct hf_mapping *mapping, uint64_t index)
{
    uint8_t *batch = mapping ? &mapping->batches[index / HF_BATCH_PAGES] : NULL;
    if (batch && *batch == COLD)
        populate_if_dense(mapping, index);
    if (batch && *batch == POPULATED_AHEAD)
        *batch = POPULATED;
    copy_page(page, staged, mapping ? mapping->memory + index * HF_PAGE_BYTES : NULL,
              mapping && mapping->bytes >= SMALLEST_STREAMED_BYTES);
}

void hf_mappings_flush(void)
{
#ifdef __x86_64__
    _mm_sfence();
#endif
}
