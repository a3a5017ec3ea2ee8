/* Socket calls that the daemon, the library and the launcher share. On failure they return -1 or false, and set
 * errno. */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "proto/base/buffer.h"
#include "proto/wire/passed_fds.h"

/* Where a standing daemon listens unless it is told otherwise. */
#define HF_SYSTEM_SOCKET "/run/holdfast/socket"

/* A range of TCP ports. If both ends are 0, any port will do. */
struct hf_ports {
    uint16_t first, last;
};

union hf_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* These listen on or connect to a Unix socket. A `path` that starts with @ is an abstract name, which creates no
 * file. */
int hf_unix_listen(const char *path);
int hf_unix_connect(const char *path);
/* Like hf_unix_connect, but nonblocking: it fails with EAGAIN if the listener's backlog is full. */
int hf_unix_dial(const char *path);

/* Returns the pid of the socket's peer, 0 if the peer is in another pid namespace, or -1 if it runs as another user. */
pid_t hf_unix_own_peer(int fd);

ssize_t hf_unix_send(int fd, const void *data, size_t size, const int *fds, size_t fd_count);

/* Appends the available bytes of a socket or a pipe to `buffer`. Returns what read(2) would. */
ssize_t hf_unix_receive(int fd, struct hf_buffer *buffer, struct hf_passed_fds *passed);

/* How often to retry a sendmsg that failed with ETOOMANYREFS; no poll event says when it would succeed. That error
 * means that the user has more descriptors sent but not yet received than `ulimit -n`, as when many ranks start at
 * once. */
enum { HF_PASSING_RETRY_MS = 2 };

/* These send and receive a whole message on a blocking socket. Receiving returns NULL at the end of the stream or on a
 * malformed message. */
bool hf_unix_send_message(int fd, const void *message, const int *fds, size_t fd_count);
void *hf_unix_receive_message(int fd, const void *descriptor, struct hf_buffer *buffer, struct hf_passed_fds *passed);

/* Removes and returns the oldest descriptor, or -1 if there is none. */
int hf_passed_fds_take(struct hf_passed_fds *passed);

/* These convert between a socket address and numeric IPv4 or IPv6 text. Host names are not resolved. */
bool hf_address_parse(union hf_address *address, const char *text, uint16_t port);
void hf_address_format(const union hf_address *address, char text[INET6_ADDRSTRLEN]);

/* Listens on a TCP port. If `*port` is 0, the kernel picks one, which is stored in `*port`. The address "::" covers
 * both IPv4 and IPv6. This socket and those that the functions below open are nonblocking, with TCP_NODELAY. */
int hf_tcp_listen(const char *address, uint16_t *port);
/* Listens on a free port of the range, and sets `*port`. Fails with EADDRINUSE if none is free. */
int hf_tcp_listen_within(const char *address, struct hf_ports range, uint16_t *port);
int hf_tcp_dial(const char *address, uint16_t port);
int hf_tcp_accept(int listener);

/* Sets TCP_DEFER_ACCEPT, so that a connection that has sent nothing is not accepted for some seconds. Use it only for a
 * protocol in which the client speaks first. */
void hf_tcp_defer_accept(int listener);

/* Returns how many packets the listener at this address has dropped, or 0 if that is unknown. A listener drops packets
 * when its accept queue is full. The listener may belong to another process. */
uint32_t hf_tcp_listener_drops(const char *address, uint16_t port);

/* Whether any data has ever arrived on this connection. Also true if the kernel cannot say. */
bool hf_tcp_has_received(int fd);

/* Resets the connection, even if other processes have the socket open, and discards undelivered data. */
void hf_tcp_reset(int fd);

/* Keeps the TCP sockets that this process opens from now on from using BBR congestion control. BBR would slow a burst
 * of messages down to the rate that it has measured so far. */
void hf_tcp_avoid_bbr(void);

/* The result of hf_tcp_dial's connect, as 0 or an errno. Call it once the socket is writable. */
int hf_tcp_dial_result(int fd);
