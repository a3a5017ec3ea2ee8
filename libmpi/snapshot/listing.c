#include "libmpi/snapshot/listing.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
    HEADER_BYTES = 4096,
    ZERO_BYTES = 256 * HF_KIB,
    INDEX_BYTES = 128 * HF_MIB,
    PIECE_LIMIT = 2 * HF_MIB,
    ARENA_BYTES =
        HEADER_BYTES + ZERO_BYTES + HF_LISTING_TEXT_BYTES + INDEX_BYTES + PIECE_LIMIT * sizeof(struct hf_region),
};

_Static_assert(sizeof(struct hf_image_header) <= HEADER_BYTES, "the header has one page");

bool hf_listing_open(struct hf_listing *listing)
{
    /* This mapping is left out of the image. MAP_SHARED keeps the kernel from merging it with an adjacent mapping of
     * the program's, which must be saved. */
    char *arena = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (arena == MAP_FAILED)
        return hf_listing_refuse(listing, "has no address space left to list its memory in");
    madvise(arena, ARENA_BYTES, MADV_DONTFORK);
    char *text = arena + HEADER_BYTES + ZERO_BYTES, *index = text + HF_LISTING_TEXT_BYTES;
    *listing = (struct hf_listing){.arena = {(uintptr_t)arena, (uintptr_t)arena + ARENA_BYTES},
                                   .header = (void *)arena,
                                   .text = text,
                                   .index = {index, index},
                                   .pieces = (void *)(index + INDEX_BYTES)};
    hf_listing_reset(listing);
    return true;
}

void hf_listing_reset(struct hf_listing *listing)
{
    HF_INDEX_EACH (entry, &listing->index)
        if (entry->kind == HF_NAMELESS_FILE && entry->descriptor.contents)
            munmap(entry->descriptor.contents, entry->data.bytes);
    listing->index.end = listing->index.start;
    listing->pieces[0] = (struct hf_region){(char *)listing->header, HEADER_BYTES};
    listing->piece_count = 1;
    listing->bytes = HEADER_BYTES;
    listing->may_pass = false;
    *listing->problem = '\0';
}

void hf_listing_close(struct hf_listing *listing)
{
    if (!listing->header)
        return;
    hf_listing_reset(listing);
    munmap(listing->header, ARENA_BYTES);
    listing->header = NULL;
}

bool hf_listing_refuse(struct hf_listing *listing, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!*listing->problem)
        vsnprintf(listing->problem, sizeof listing->problem, format, arguments);
    va_end(arguments);
    return false;
}

static bool refuse_as_full(struct hf_listing *listing)
{
    return hf_listing_refuse(listing, "has its memory in more than a million pieces");
}

struct hf_entry *hf_listing_add(struct hf_listing *listing, enum hf_entry_kind kind, const void *text,
                                size_t text_bytes)
{
    struct hf_entry *entry = (void *)listing->index.end;
    if (hf_entry_bytes(text_bytes) > (size_t)(listing->index.start + INDEX_BYTES - listing->index.end)) {
        refuse_as_full(listing);
        return NULL;
    }
    memset(entry, 0, hf_entry_bytes(text_bytes));
    entry->kind = kind;
    entry->text_bytes = (uint32_t)text_bytes;
    if (text)
        memcpy(entry->text, text, text_bytes);
    listing->index.end += hf_entry_bytes(text_bytes);
    return entry;
}

bool hf_listing_add_bytes(struct hf_listing *listing, const void *bytes, size_t size, struct hf_image_section *where)
{
    if (listing->piece_count == PIECE_LIMIT)
        return refuse_as_full(listing);
    *where = (struct hf_image_section){listing->bytes, size};
    listing->pieces[listing->piece_count++] = (struct hf_region){(char *)bytes, size};
    listing->bytes += size;
    return true;
}

bool hf_listing_finish(struct hf_listing *listing, uint64_t bytes)
{
    struct hf_image_section unused;
    for (uint64_t missing; (missing = bytes - hf_listing_bytes_needed(listing));)
        if (!hf_listing_add_bytes(listing, (char *)listing->header + HEADER_BYTES, HF_MIN(missing, ZERO_BYTES),
                                  &unused))
            return false;
    return hf_listing_add_bytes(listing, listing->index.start, (size_t)(listing->index.end - listing->index.start),
                                &listing->header->index);
}
