/* Protobuf messages to and from the daemon (proto/wire/rank.proto). Only this folder may include this header. */
#pragma once

#include "libmpi/client/daemon.h"
#include "proto/wire/message.h"
#include "proto/wire/socket.h"
#include "rank.pb-c.h"

/* Opens the socket that the functions below use. Returns it, or -1 with errno. */
int hf_daemon_connect(const char *socket_path);

/* From now on, each poll reads the notices in `hf_state.mailbox`. */
void hf_daemon_poll_mailbox(void);

void hf_daemon_send(const Hf__RankRequest *request);
void hf_daemon_send_fd(const Hf__RankRequest *request, int fd);

/* Each waits for a notice on the socket, which carries direct replies and descriptors. The caller frees it. If the
 * daemon is gone, hf_daemon_receive kills this process, and hf_daemon_try_receive returns NULL. */
Hf__Notice *hf_daemon_receive(struct hf_passed_fds *passed);
Hf__Notice *hf_daemon_try_receive(struct hf_passed_fds *passed);

/* Sets the only handler for one kind of notice from the mailbox. */
void hf_daemon_subscribe(Hf__Notice__BodyCase kind, void (*handler)(const Hf__Notice *notice));
