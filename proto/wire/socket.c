#include "proto/wire/socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <string.h>
#include <unistd.h>

#include "proto/base/descriptors.h"
#include "proto/wire/message.h"

enum { READ_BYTES = 16 * HF_KIB, PASSING_LIMIT_MS = 30000, DEFER_ACCEPT_S = 3 };

union fd_control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(HF_PASSED_FD_LIMIT * sizeof(int))];
};

static int close_failed(int fd)
{
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

static int unix_open(const char *path, bool serve, int flags)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length >= sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address.sun_path, path, length);
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    if (fd >= 0 &&
        (serve ? bind(fd, (struct sockaddr *)&address, size) : connect(fd, (struct sockaddr *)&address, size)))
        return close_failed(fd);
    return fd;
}

int hf_unix_listen(const char *path)
{
    int fd = unix_open(path, true, SOCK_NONBLOCK);
    return fd >= 0 && listen(fd, SOMAXCONN) ? close_failed(fd) : fd;
}

int hf_unix_connect(const char *path)
{
    int fd;
    do
        fd = unix_open(path, false, 0);
    while (fd < 0 && errno == EINTR);
    return fd;
}

int hf_unix_dial(const char *path)
{
    return unix_open(path, false, SOCK_NONBLOCK);
}

pid_t hf_unix_own_peer(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) || peer.uid != geteuid()
               ? -1
               : peer.pid;
}

ssize_t hf_unix_send(int fd, const void *data, size_t size, const int *fds, size_t fd_count)
{
    union fd_control control = {0};
    struct iovec vector = {(void *)data, size};
    struct msghdr message = {.msg_iov = &vector, .msg_iovlen = 1};
    if (fd_count) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(fd_count * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(control.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
    }
    ssize_t sent = sendmsg(fd, &message, MSG_NOSIGNAL);
    return sent < 0 && errno == ENOTSOCK ? write(fd, data, size) : sent;
}

static void keep_fds(struct msghdr *message, struct hf_passed_fds *passed)
{
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    if (!header || header->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= header->cmsg_len; at += sizeof(int)) {
        int fd;
        memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
        if (passed && passed->count < HF_PASSED_FD_LIMIT)
            passed->fds[passed->count++] = fd;
        else
            close(fd);
    }
}

ssize_t hf_unix_receive(int fd, struct hf_buffer *buffer, struct hf_passed_fds *passed)
{
    union fd_control control;
    struct iovec vector = {hf_buffer_reserve(buffer, READ_BYTES), READ_BYTES};
    struct msghdr message = {
        .msg_iov = &vector, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    ssize_t got = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
    if (got > 0)
        keep_fds(&message, passed);
    else if (got < 0 && errno == ENOTSOCK)
        got = read(fd, vector.iov_base, vector.iov_len);
    if (got > 0)
        buffer->size += (size_t)got;
    return got;
}

bool hf_unix_send_message(int fd, const void *message, const int *fds, size_t fd_count)
{
    struct hf_buffer buffer = {0};
    hf_message_frame(&buffer, message);
    for (int waited_ms = 0; buffer.size;) {
        /* On a retry, raise the soft RLIMIT_NOFILE: it also limits how many sent descriptors may be awaiting
         * receipt. */
        if (waited_ms && fd_count)
            hf_fd_limit_lift();
        ssize_t sent = hf_unix_send(fd, hf_buffer_data(&buffer), buffer.size, fds, fd_count);
        if (waited_ms && fd_count)
            hf_fd_limit_restore();
        if (sent < 0 && errno == ETOOMANYREFS && (waited_ms += HF_PASSING_RETRY_MS) <= PASSING_LIMIT_MS)
            usleep(HF_PASSING_RETRY_MS * 1000);
        else if (sent < 0 && errno != EINTR)
            break;
        if (sent > 0) {
            hf_buffer_consume(&buffer, (size_t)sent);
            fd_count = 0;
        }
    }
    bool whole = !buffer.size;
    hf_buffer_clear(&buffer);
    return whole;
}

void *hf_unix_receive_message(int fd, const void *descriptor, struct hf_buffer *buffer, struct hf_passed_fds *passed)
{
    for (;;) {
        bool malformed;
        void *message = hf_message_take(buffer, descriptor, &malformed);
        if (message || malformed)
            return message;
        ssize_t got = hf_unix_receive(fd, buffer, passed);
        if (got == 0 || (got < 0 && errno != EINTR))
            return NULL;
    }
}

int hf_passed_fds_take(struct hf_passed_fds *passed)
{
    if (!passed->count)
        return -1;
    int fd = passed->fds[0];
    memmove(passed->fds, passed->fds + 1, --passed->count * sizeof fd);
    return fd;
}

bool hf_address_parse(union hf_address *address, const char *text, uint16_t port)
{
    *address = (union hf_address){.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
    if (inet_pton(AF_INET, text, &address->v4.sin_addr) == 1)
        return true;
    address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    errno = EINVAL;
    return inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1;
}

void hf_address_format(const union hf_address *address, char text[INET6_ADDRSTRLEN])
{
    if (address->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &address->v4.sin_addr, text, INET6_ADDRSTRLEN);
    else if (IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr))
        inet_ntop(AF_INET, &address->v6.sin6_addr.s6_addr[12], text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, &address->v6.sin6_addr, text, INET6_ADDRSTRLEN);
}

static bool avoiding_bbr;

void hf_tcp_avoid_bbr(void)
{
    avoiding_bbr = true;
}

/* If the socket uses BBR congestion control, switches it to CUBIC. Falls back to Reno, the only algorithm that
 * unprivileged users may always choose. */
static void replace_bbr(int fd)
{
    char name[32] = "";
    if (!getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof name - 1}) && !strncmp(name, "bbr", 3) &&
        setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "cubic", strlen("cubic")))
        setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
}

static int tcp_open(union hf_address *address, const char *text, uint16_t port)
{
    if (!hf_address_parse(address, text, port))
        return -1;
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (fd >= 0 && avoiding_bbr)
        replace_bbr(fd);
    return fd;
}

int hf_tcp_listen(const char *text, uint16_t *port)
{
    union hf_address address;
    socklen_t size = sizeof address;
    int fd = tcp_open(&address, text, *port);
    if (fd < 0)
        return errno == EAFNOSUPPORT && !strcmp(text, "::") ? hf_tcp_listen("0.0.0.0", port) : -1;
    if (*port)
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(fd, &address.any, size) || listen(fd, SOMAXCONN) || getsockname(fd, &address.any, &size))
        return close_failed(fd);
    *port = ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
    return fd;
}

int hf_tcp_listen_within(const char *address, struct hf_ports range, uint16_t *port)
{
    uint32_t count = range.last > range.first ? range.last - range.first + 1u : 1;
    /* Start at a random port, or ranks that start together would all try the same ports first. */
    uint32_t start = count > 1 ? (uint32_t)(hf_random_id() % count) : 0;
    int fd = -1;
    for (uint32_t tried = 0; tried < count && fd < 0 && (!tried || errno == EADDRINUSE); tried++) {
        *port = (uint16_t)(range.first + (start + tried) % count);
        fd = hf_tcp_listen(address, port);
    }
    return fd;
}

int hf_tcp_dial(const char *text, uint16_t port)
{
    union hf_address address;
    int fd = tcp_open(&address, text, port);
    if (fd < 0)
        return -1;
    /* Resend the SYN only once, so that an unanswered connect fails soon. The caller then connects again, which is
     * quicker than waiting out the kernel's exponential backoff. */
    set_option(fd, IPPROTO_TCP, TCP_SYNCNT, 1);
    return connect(fd, &address.any, sizeof address) && errno != EINPROGRESS ? close_failed(fd) : fd;
}

int hf_tcp_accept(int listener)
{
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

void hf_tcp_defer_accept(int listener)
{
    set_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, DEFER_ACCEPT_S);
}

static uint32_t drops_in(struct nlmsghdr *answer, ssize_t size)
{
    int left = (int)(size - (ssize_t)NLMSG_SPACE(sizeof(struct inet_diag_msg)));
    if (left <= 0 || answer->nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return 0;
    struct rtattr *item = (struct rtattr *)((char *)answer + NLMSG_SPACE(sizeof(struct inet_diag_msg)));
    for (; RTA_OK(item, left); item = RTA_NEXT(item, left))
        if (item->rta_type == INET_DIAG_SKMEMINFO && RTA_PAYLOAD(item) > SK_MEMINFO_DROPS * sizeof(uint32_t))
            return ((uint32_t *)RTA_DATA(item))[SK_MEMINFO_DROPS];
    return 0;
}

uint32_t hf_tcp_listener_drops(const char *text, uint16_t port)
{
    union hf_address address;
    /* Look "::" up as 0.0.0.0. That finds a listener on "::", and also the listener on 0.0.0.0 that hf_tcp_listen opens
     * instead on a host without IPv6. */
    if (!hf_address_parse(&address, strcmp(text, "::") ? text : "0.0.0.0", port))
        return 0;
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {{.nlmsg_len = sizeof question, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
                  {.sdiag_family = (uint8_t)address.any.sa_family,
                   .sdiag_protocol = IPPROTO_TCP,
                   .idiag_ext = 1 << (INET_DIAG_SKMEMINFO - 1),
                   .id = {.idiag_sport = htons(port), .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    if (address.any.sa_family == AF_INET)
        question.body.id.idiag_src[0] = address.v4.sin_addr.s_addr;
    else
        memcpy(question.body.id.idiag_src, &address.v6.sin6_addr, sizeof address.v6.sin6_addr);
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0)
        return 0;
    /* The kernel queues its reply before send returns, so recv need not wait. */
    struct nlmsghdr answer[64];
    ssize_t size = send(fd, &question, sizeof question, MSG_NOSIGNAL) < 0 ? -1 : recv(fd, answer, sizeof answer, 0);
    close(fd);
    return drops_in(answer, size);
}

bool hf_tcp_has_received(int fd)
{
    struct tcp_info info = {0};
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) || info.tcpi_bytes_received;
}

void hf_tcp_reset(int fd)
{
    /* Connecting to AF_UNSPEC aborts the connection. It fails only if there is none. */
    (void)!connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
}

int hf_tcp_dial_result(int fd)
{
    int result = 0;
    socklen_t size = sizeof result;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &result, &size) ? errno : result;
}
