/* Protobuf messages to and from the daemon (proto/wire/rank.proto). Only this folder may include this header. */
#pragma once

#include "libmpi/client/daemon.h"
#include "proto/wire/message.h"
#include "proto/wire/socket.h"
#include "rank.pb-c.h"

/* Connects to the daemon, for the functions below. Returns the socket, or -1 with errno set. */
int hf_daemon_connect(const char *socket_path);

/* Makes `fd` the connection to the daemon, and discards any input buffered from the old one. This is for a process that
 * was restored from a snapshot. */
void hf_daemon_reconnect(int fd);
void hf_daemon_die_if_gone(void);

/* Makes every later poll for progress also handle the notices in this process's mailbox. */
void hf_daemon_poll_mailbox(void);

void hf_daemon_send(const Hf__RankRequest *request);
void hf_daemon_send_fd(const Hf__RankRequest *request, int fd);

/* Sends a request without allocating memory. The request must be under 8 KiB long. It must hold no process ids, since
 * this function does not translate them for a restored process (renumbering.h). */
void hf_daemon_send_short(const Hf__RankRequest *request);

/* These wait for a notice on the socket, which, unlike the mailbox, carries direct replies and descriptors. The caller
 * frees the notice. If the daemon is gone, hf_daemon_receive kills this process, and hf_daemon_try_receive returns
 * NULL. */
Hf__Notice *hf_daemon_receive(struct hf_passed_fds *passed);
Hf__Notice *hf_daemon_try_receive(struct hf_passed_fds *passed);

/* Sets the only handler for one kind of notice from the mailbox. */
void hf_daemon_subscribe(Hf__Notice__BodyCase kind, void (*handler)(const Hf__Notice *notice));
