#include "daemon/checkpoint/bulk_wire.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "proto/base/crash_point.h"

/* Pages are moved this many at a time, so that they stay in the CPU cache between being copied and being encrypted. */
enum { PIECE_PAGES = 64, PIECE_BYTES = PIECE_PAGES * HF_PAGE_BYTES };

static _Atomic uint64_t last_sent_ms;

uint64_t hf_bulk_last_sent_ms(void)
{
    return last_sent_ms;
}

int hf_bulk_shake_hands(SSL *ssl, int silence_limit_ms)
{
    int socket = SSL_get_fd(ssl);
    struct timeval limit = {.tv_sec = silence_limit_ms / 1000};
    if (fcntl(socket, F_SETFL, 0) || setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) ||
        setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit))
        return errno;
    if (SSL_do_handshake(ssl) <= 0)
        return ECONNRESET;
    /* Buffer the socket's writes and reads. Otherwise each TLS record of 16 KiB costs a system call at both ends. */
    BIO *buffer = BIO_new(BIO_f_buffer());
    if (!buffer || BIO_set_write_buffer_size(buffer, PIECE_BYTES) <= 0) {
        BIO_free(buffer);
        return ENOMEM;
    }
    BIO_up_ref(SSL_get_wbio(ssl));
    SSL_set0_wbio(ssl, BIO_push(buffer, SSL_get_wbio(ssl)));
    SSL_set_default_read_buffer_len(ssl, PIECE_BYTES);
    SSL_free_buffers(ssl);
    SSL_clear_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
    return 0;
}

static bool put(SSL *ssl, const void *bytes, size_t size)
{
    for (size_t done = 0, moved; done < size; done += moved)
        if (!SSL_write_ex(ssl, (const char *)bytes + done, size - done, &moved))
            return false;
    return true;
}

static bool get(SSL *ssl, void *bytes, size_t size)
{
    for (size_t done = 0, moved; done < size; done += moved)
        if (!SSL_read_ex(ssl, (char *)bytes + done, size - done, &moved))
            return false;
    return true;
}

static bool flush(SSL *ssl)
{
    return BIO_flush(SSL_get_wbio(ssl)) > 0;
}

/* One image's transfer. `wanted` has a bit for each page that the receiver lacks. `piece` buffers PIECE_PAGES pages. */
struct flow {
    uint64_t bytes, pages;
    uint8_t *wanted, *piece;
    size_t bitmap_bytes;
};

static struct flow begin_flow(uint64_t bytes)
{
    uint64_t pages = hf_pages_in(bytes);
    return (struct flow){bytes, pages, hf_allocate((pages + 7) / 8), hf_reallocate(NULL, PIECE_BYTES, 1),
                         (pages + 7) / 8};
}

static int end_flow(struct flow flow, int cause)
{
    free(flow.wanted);
    free(flow.piece);
    return cause;
}

static bool is_wanted(const struct flow *flow, uint64_t page)
{
    return page < flow->pages && flow->wanted[page / 8] >> page % 8 & 1;
}

/* Moves `*first` to the next wanted page. Returns how many consecutive pages are wanted from there, up to
 * PIECE_PAGES. */
static size_t next_run(const struct flow *flow, uint64_t *first)
{
    size_t count = 0;
    while (*first < flow->pages && !is_wanted(flow, *first))
        *first += flow->wanted[*first / 8] ? 1 : 8 - *first % 8;
    while (count < PIECE_PAGES && is_wanted(flow, *first + count))
        count++;
    return count;
}

static int write_table(SSL *ssl, const struct hf_source *source, const struct flow *flow)
{
    for (uint64_t first = 0; first < flow->pages; first += HF_BATCH_PAGES) {
        struct hf_page pages[HF_BATCH_PAGES];
        size_t count = hf_batch_pages(flow->bytes, first);
        if (!hf_source_read_table(source, first, count, pages))
            return errno;
        if (!put(ssl, pages, count * sizeof *pages))
            return ECONNRESET;
    }
    return flush(ssl) && get(ssl, flow->wanted, flow->bitmap_bytes) ? 0 : ECONNRESET;
}

static int write_pages(SSL *ssl, const struct hf_source *source, const struct flow *flow)
{
    for (uint64_t first = 0, count; (count = next_run(flow, &first)); first += count) {
        if (!hf_source_read(source, first, count, flow->piece))
            return errno;
        HF_CRASH_POINT("part.in_transit");
        if (!put(ssl, flow->piece, hf_pages_bytes(flow->bytes, first, count)))
            return ECONNRESET;
        last_sent_ms = hf_now_ms();
    }
    /* Wait for the receiver's one-byte acknowledgement. If the connection broke before the header arrived, the receiver
     * knows nothing of the transfer, so only the sender can report the failure. */
    return flush(ssl) && get(ssl, &(char){0}, 1) ? 0 : ECONNRESET;
}

int hf_bulk_write(SSL *ssl, struct hf_bulk_header header, const struct hf_source *source)
{
    struct flow flow = begin_flow(hf_source_bytes(source));
    int cause = put(ssl, &header, sizeof header) ? write_table(ssl, source, &flow) : ECONNRESET;
    return end_flow(flow, cause ? cause : write_pages(ssl, source, &flow));
}

int hf_bulk_read_header(SSL *ssl, struct hf_bulk_header *header)
{
    return get(ssl, header, sizeof *header) ? 0 : ECONNRESET;
}

static int read_table(SSL *ssl, const struct hf_draft *draft, const struct flow *flow)
{
    for (uint64_t first = 0; first < flow->pages; first += HF_BATCH_PAGES) {
        struct hf_batch batch;
        struct hf_page pages[HF_BATCH_PAGES];
        size_t count = hf_batch_pages(flow->bytes, first);
        if (!get(ssl, pages, count * sizeof *pages))
            return ECONNRESET;
        if (!hf_batch_begin(&batch, draft->siblings, draft->sibling_count, first, count))
            return errno;
        for (size_t i = 0; i < count; i++)
            flow->wanted[(first + i) / 8] |= (uint8_t)(hf_batch_place(&batch, draft, i, pages[i]) << i % 8);
        if (!hf_table_write(draft->paged.table, first, count, batch.pages))
            return errno;
    }
    return put(ssl, flow->wanted, flow->bitmap_bytes) && flush(ssl) ? 0 : ECONNRESET;
}

static int read_pages(SSL *ssl, const struct hf_draft *draft, const struct flow *flow)
{
    for (uint64_t first = 0, count; (count = next_run(flow, &first)); first += count) {
        struct hf_page pages[PIECE_PAGES];
        size_t size = hf_pages_bytes(flow->bytes, first, count);
        if (!get(ssl, flow->piece, size))
            return ECONNRESET;
        if (!hf_table_read(draft->paged.table, first, count, pages) ||
            !hf_pages_write(&draft->paged, pages, size, flow->piece))
            return errno;
    }
    if (put(ssl, "", 1))
        flush(ssl);
    return 0;
}

int hf_bulk_read(SSL *ssl, const struct hf_draft *draft)
{
    struct flow flow = begin_flow(draft->paged.bytes);
    int cause = read_table(ssl, draft, &flow);
    return end_flow(flow, cause ? cause : read_pages(ssl, draft, &flow));
}
