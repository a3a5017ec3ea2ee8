/* The protocol for sending one image over TLS. The sender sends a header and the image's page table. The receiver
 * answers with a bitmap of the pages that it lacks, gets those, and sends a receipt.
 *
 * These functions block, so they run in threads. Each returns 0 or an errno, which is ECONNRESET for any trouble with
 * the connection. */
#pragma once

#include "daemon/checkpoint/shards.h"
#include "daemon/net/tls.h"

struct hf_bulk_label {
    uint64_t job, id;
    uint32_t rank, shard;
};

struct hf_bulk_header {
    struct hf_bulk_label label;
    uint64_t part_bytes;
};

/* Makes the socket blocking, with a timeout on each read and write, and finishes the TLS handshake. */
int hf_bulk_shake_hands(SSL *ssl, int silence_limit_ms);

int hf_bulk_write(SSL *ssl, struct hf_bulk_header header, const struct hf_source *source);
int hf_bulk_read_header(SSL *ssl, struct hf_bulk_header *header);
int hf_bulk_read(SSL *ssl, const struct hf_draft *draft);

/* Returns the time at which any of this daemon's threads last sent pages of an image. */
uint64_t hf_bulk_last_sent_ms(void);
