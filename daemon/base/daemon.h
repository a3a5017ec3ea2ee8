/* What all parts of the daemon share. Everything runs on one event loop, which never blocks. */
#pragma once

#include <uv.h>

#include "daemon/base/log.h"
#include "daemon/protocol/cluster.h"
#include "proto/wire/archive.h"
#include "proto/wire/socket.h"

struct hf_daemon {
    uv_loop_t *loop;
    Hf__Member *self;
    struct hf_cluster *cluster;
    bool is_standing;             /* an administrator's daemon, and not a private one */
    char *socket_path;            /* the control socket's abstract name, unique to this incarnation */
    const char *state_directory;  /* where a standing daemon keeps its state */
    const char *checkpoint_cache; /* the administrator's folder for checkpoints that do not fit in memory, or NULL */
    const char *listen_address;   /* NULL when the cluster is this daemon alone */
    struct hf_ports ports;        /* the range of TCP ports for the daemon and its ranks */
    void (*before_exit)(void);    /* called by hf_daemon_exit, to kill every rank and its descendants */
};

extern struct hf_daemon hf_daemon;

/* Updates the cluster's clock and returns the cluster. Use this when passing an event to the protocols. */
struct hf_cluster *hf_daemon_cluster(void);

/* A one-shot timer that calls `callback` with `data`. `*timer` is set to NULL when the timer fires or is stopped, and
 * stopping it again does nothing. */
struct hf_timer;
void hf_timer_start(struct hf_timer **timer, uint64_t delay_ms, void (*callback)(void *data), void *data);
void hf_timer_stop(struct hf_timer **timer);

/* Microseconds since the Unix epoch. */
uint64_t hf_wall_clock_us(void);

/* Closes `fd` in libuv's thread pool, since a close that frees much memory would stall the loop. Accepts -1. */
void hf_close_later(int fd);

_Noreturn void hf_daemon_exit(int status);

/* Saves the timer only if it is set to call `callback`, so call this for each callback that the timer may have. */
void hf_timer_serialize(struct hf_archive *archive, const char *name, struct hf_timer **timer,
                        void (*callback)(void *data), void *data);

/* The descriptor that `poll` watches, or -1 if `poll` is NULL or was never initialized. */
int hf_poll_fd(const uv_poll_t *poll);
