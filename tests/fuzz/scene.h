/* A daemon, less its processes and TLS, and stand-ins for all that it talks to. */
#pragma once

#include "daemon/base/daemon.h"
#include "script.pb-c.h"
#include "tests/fuzz/mutator.h"
#include "tests/fuzz/sandbox.h"

void fuzz_play(struct fuzz_input encoded_script, bool with_peer_steps);

/* Each `react` does what the daemon's last turn calls for, and returns whether there was anything. */

void fuzz_clients_start(bool with_launcher);
void fuzz_clients_play(const Hf__ClientStep *step);
bool fuzz_clients_react(void);

void fuzz_processes_play(const Hf__ProcessStep *step);
bool fuzz_processes_react(void);

/* 1 is the daemon. The caller frees it. */
Hf__Member *fuzz_member(uint64_t id);

/* `view` may be NULL. */
void fuzz_peers_start(struct hf_view *view);
void fuzz_peers_play(const Hf__PeerStep *step);
bool fuzz_peers_react(void);

/* Writes the bytes, behind their length if `framed`. */
void fuzz_send_bytes(int fd, ProtobufCBinaryData bytes, bool framed);
