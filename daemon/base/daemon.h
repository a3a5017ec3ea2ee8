/* What all parts of the daemon share. Everything runs on one loop, which never blocks. */
#pragma once

#include <uv.h>

#include "daemon/base/log.h"
#include "daemon/protocol/cluster.h"
#include "proto/wire/socket.h"

struct hf_daemon {
    uv_loop_t *loop;
    Hf__Member *self;
    struct hf_cluster *cluster;
    bool is_standing;            /* an administrator's daemon, and not a private one */
    char *socket_path;           /* an abstract name, which no other incarnation has */
    const char *state_directory; /* a standing daemon's */
    const char *listen_address;  /* NULL when the cluster is this daemon alone */
    struct hf_ports ports;       /* for its listeners and its ranks' */
    void (*before_exit)(void);   /* kills every rank and its descendants */
};

extern struct hf_daemon hf_daemon;

/* The cluster, with its clock set. Use this to hand it an event. */
struct hf_cluster *hf_daemon_cluster(void);

/* A timer that calls `callback` with `data` once. Stopping a NULL `*timer` does nothing; both clear it. */
struct hf_timer;
void hf_timer_start(struct hf_timer **timer, uint64_t delay_ms, void (*callback)(void *data), void *data);
void hf_timer_stop(struct hf_timer **timer);

/* Since 1970. */
uint64_t hf_wall_clock_us(void);

/* Closes a descriptor away from the loop, since that may free much memory. Accepts -1. */
void hf_close_later(int fd);

_Noreturn void hf_daemon_exit(int status);
