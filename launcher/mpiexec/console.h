/* mpiexec's own standard streams. They may be files, pipes or terminals that others share, so they stay blocking and
 * are used from libuv's threads. A slow reader then holds back the ranks, and never the handling of signals. */
#pragma once

#include <uv.h>

#include "proto/base/util.h"

/* Queues a write. Writes happen in order. `done`, if given, is called with `data` afterwards. */
void hf_console_write(int descriptor, const void *bytes, size_t size, void (*done)(void *data), void *data);

/* Queues an append to a file, in order with other writes. If `anew`, first makes its directory and truncates it. */
void hf_console_write_file(const char *path, bool anew, const void *bytes, size_t size);

/* One line on standard error, after "mpiexec: ". */
void hf_console_say(const char *format, ...) HF_PRINTF(1, 2);

/* `on_closed` is called once if standard output's reader goes away. */
void hf_console_on_closed(void (*on_closed)(void));

enum { HF_INPUT_PIECE_BYTES = 64 * HF_KIB };

/* Reads once from standard input, unless a read is under way. `size` is 0 at EOF, or with an errno in `problem`. */
void hf_console_read(void (*on_read)(const void *bytes, size_t size, int problem));

/* Stops this process, as Ctrl-Z would, and returns when it has been continued. */
void hf_console_stop(void);

/* Sets an exit status that overrides hf_console_exit's. Returns false if that has been called already. */
bool hf_console_fix_status(int status);

/* Exits once everything has been written. */
void hf_console_exit(int status);
