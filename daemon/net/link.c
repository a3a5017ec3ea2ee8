#include "daemon/net/link.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/daemon.h"
#include "daemon/net/tls.h"
#include "proto/wire/version.h"

enum { RECORD_BYTES = 16 * HF_KIB };

static void on_poll(uv_poll_t *poll, int status, int events);

static void await(struct hf_link *link, int events)
{
    if (link->events != events)
        uv_poll_start(&link->poll, link->events = events, on_poll);
}

/* Interprets a failed OpenSSL call. Returns 0 if it only would have blocked, and otherwise an errno. */
static int failure(struct hf_link *link, int result)
{
    int cause = errno, error = SSL_get_error(link->ssl, result);
    bool cut = error == SSL_ERROR_ZERO_RETURN || ERR_GET_REASON(ERR_peek_error()) == SSL_R_UNEXPECTED_EOF_WHILE_READING;
    if (error == SSL_ERROR_WANT_WRITE)
        await(link, UV_READABLE | UV_WRITABLE);
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
        return 0;
    ERR_clear_error();
    snprintf(link->offence, sizeof link->offence, "%s",
             link->stage == HF_LINK_SECURING ? "does not have this daemon's key" : "sent a damaged record");
    return cut ? ECONNRESET : error != SSL_ERROR_SYSCALL ? EPROTO : cause ? cause : ECONNRESET;
}

static void flush(struct hf_link *link)
{
    while (link->output.size) {
        int written = SSL_write(link->ssl, hf_buffer_data(&link->output), (int)HF_MIN(link->output.size, HF_MIB));
        if (written <= 0) {
            /* After a failure, shut the socket down. That makes it readable, so the read path reports the failure. */
            if (failure(link, written))
                shutdown(link->fd, SHUT_RDWR);
            return;
        }
        hf_buffer_consume(&link->output, (size_t)written);
    }
    await(link, UV_READABLE);
}

bool hf_link_shares_version(uint32_t newest, uint32_t oldest)
{
    return newest >= HF_OLDEST_LINK_VERSION && (oldest ? oldest : newest) <= HF_LINK_VERSION;
}

void hf_link_describe_program(Hf__Member *self)
{
    self->version = HF_VERSION;
    self->link_version = HF_LINK_VERSION;
    self->oldest_link_version = HF_OLDEST_LINK_VERSION;
}

static bool shares_a_version(const Hf__LinkHello *hello)
{
    return hf_link_shares_version(hello->version, hello->oldest_version);
}

static int deliver(struct hf_link *link)
{
    bool malformed = false;
    while (link->stage != HF_LINK_CLOSED) {
        bool greeting = link->stage == HF_LINK_GREETING;
        void *message =
            hf_message_take(&link->input, greeting ? &hf__link_hello__descriptor : &hf__packet__descriptor, &malformed);
        if (malformed)
            snprintf(link->offence, sizeof link->offence, "sent an oversized or malformed frame");
        if (!message)
            break;
        const Hf__LinkHello *hello = message;
        if (!greeting) {
            link->handler->received(link, message);
        } else if (shares_a_version(hello) && hello->from && hello->from->id) {
            link->stage = HF_LINK_UP;
            link->handler->greeted(link, hello->from);
        } else {
            if (shares_a_version(hello))
                snprintf(link->offence, sizeof link->offence, "did not say who it is");
            else
                snprintf(link->offence, sizeof link->offence,
                         "speaks version %u of the daemons' protocol, and this daemon version %d", hello->version,
                         HF_LINK_VERSION);
            malformed = true;
        }
        hf_message_free(message);
        if (malformed)
            break;
    }
    return malformed ? EPROTO : 0;
}

static int read_records(struct hf_link *link)
{
    /* Read every TLS record that OpenSSL has buffered, since those would not make the socket readable again. */
    for (int records = 0; link->stage != HF_LINK_CLOSED && (!records || SSL_has_pending(link->ssl)); records++) {
        int got = SSL_read(link->ssl, hf_buffer_reserve(&link->input, RECORD_BYTES), RECORD_BYTES);
        if (got <= 0)
            return failure(link, got);
        link->input.size += (size_t)got;
        link->unanswered_since_ms = 0;
        int cause = deliver(link);
        if (cause)
            return cause;
    }
    return 0;
}

static int make_progress(struct hf_link *link, int events)
{
    if (link->stage == HF_LINK_CONNECTING) {
        int cause = hf_tcp_dial_result(link->fd);
        if (cause)
            return cause;
        link->stage = HF_LINK_SECURING;
    }
    if (link->stage == HF_LINK_SECURING) {
        if (!link->ssl && !(link->ssl = hf_tls_open(link->fd, link->dialled)))
            return ENOMEM;
        await(link, UV_READABLE);
        int result = SSL_do_handshake(link->ssl);
        int cause = result <= 0 ? failure(link, result) : 0;
        if (cause && link->dialled)
            hf_tls_note_refusal(link->ssl);
        if (result <= 0)
            return cause;
        link->stage = HF_LINK_GREETING;
        hf_message_frame(&link->output, HF_MESSAGE(LinkHello, link_hello, .version = HF_LINK_VERSION,
                                                   .oldest_version = HF_OLDEST_LINK_VERSION, .from = hf_daemon.self));
        events = UV_READABLE | UV_WRITABLE;
    }
    if (events & UV_WRITABLE)
        flush(link);
    return events & UV_READABLE ? read_records(link) : 0;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct hf_link *link = poll->data;
    /* A negative `status` is a socket error, which stops libuv's polling. Read any data that came before the error. */
    int cause = make_progress(link, status < 0 ? UV_READABLE : events);
    if (link->stage != HF_LINK_CLOSED && (cause || status < 0))
        link->handler->broken(link, cause ? cause : ECONNRESET);
}

struct hf_link *hf_link_open(int fd, const char *dialled_address, const struct hf_link_handler *handler, void *owner)
{
    struct hf_link *link = hf_allocate(sizeof *link);
    *link = (struct hf_link){
        .owner = owner, .dialled = dialled_address, .opened_ms = hf_now_ms(), .handler = handler, .fd = fd};
    link->stage = link->dialled ? HF_LINK_CONNECTING : HF_LINK_SECURING;
    hf_list_init(&link->siblings);
    union hf_address address;
    if (dialled_address)
        snprintf(link->address, sizeof link->address, "%s", dialled_address);
    else if (!getpeername(fd, &address.any, &(socklen_t){sizeof address}))
        hf_address_format(&address, link->address);
    if (!*link->address || uv_poll_init(hf_daemon.loop, &link->poll, fd)) {
        close(fd);
        free(link);
        return NULL;
    }
    link->poll.data = link;
    await(link, link->dialled ? UV_WRITABLE : UV_READABLE);
    return link;
}

void hf_link_write(struct hf_link *link, struct hf_buffer *packets)
{
    hf_buffer_append(&link->output, hf_buffer_data(packets), packets->size);
    hf_buffer_consume(packets, packets->size);
    if (!link->unanswered_since_ms)
        link->unanswered_since_ms = hf_now_ms();
    if (!(link->events & UV_WRITABLE))
        flush(link);
}

bool hf_link_is_stalled(struct hf_link *link, uint64_t limit_ms)
{
    struct tcp_info info;
    if (!link->unanswered_since_ms || hf_now_ms() - link->unanswered_since_ms < limit_ms ||
        getsockopt(link->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}))
        return false;
    if (!info.tcpi_unacked && !info.tcpi_probes)
        link->unanswered_since_ms = 0;
    return (info.tcpi_retransmits || info.tcpi_probes) && info.tcpi_last_ack_recv >= limit_ms;
}

static void on_closed(uv_handle_t *handle)
{
    struct hf_link *link = handle->data;
    SSL_free(link->ssl);
    hf_buffer_clear(&link->input);
    hf_buffer_clear(&link->output);
    free(link);
}

void hf_link_close(struct hf_link *link)
{
    link->stage = HF_LINK_CLOSED;
    hf_list_remove(&link->siblings);
    uv_close((uv_handle_t *)&link->poll, on_closed);
    close(link->fd);
}
