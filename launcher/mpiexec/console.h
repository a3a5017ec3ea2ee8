/* Reads and writes mpiexec's own standard streams. Other processes may share these files, pipes or terminals, so they
 * are left in blocking mode and used from libuv's thread pool. A slow reader of the output then slows the ranks, but
 * never delays mpiexec's handling of signals. */
#pragma once

#include <uv.h>

#include "proto/base/util.h"

/* Queues a write. Writes happen in order. `done`, if given, is called with `data` afterwards. */
void hf_console_write(int descriptor, const void *bytes, size_t size, void (*done)(void *data), void *data);

/* Queues an append to a file, in order with the other writes. If `anew` is set, the file's directory is created and the
 * file is truncated first. */
void hf_console_write_file(const char *path, bool anew, const void *bytes, size_t size);

/* Queues one line for standard error, prefixed with "mpiexec: ". */
void hf_console_say(const char *format, ...) HF_PRINTF(1, 2);

/* Registers `on_closed`, to be called once if a write to standard output finds that the reader has gone (EPIPE). */
void hf_console_on_closed(void (*on_closed)(void));

enum { HF_INPUT_PIECE_BYTES = 64 * HF_KIB };

/* Starts one read of standard input, unless one is under way. At EOF, `on_read` gets 0 for both `size` and `problem`.
 * After an error, `size` is 0 and `problem` is the errno. */
void hf_console_read(void (*on_read)(const void *bytes, size_t size, int problem));

/* Stops this process, as Ctrl-Z would, and returns when it has been continued. */
void hf_console_stop(void);

/* Sets an exit status that overrides the one later given to hf_console_exit. Returns false if hf_console_exit has
 * already been called. */
bool hf_console_fix_status(int status);

/* Makes the process exit with `status` once all queued writes are done. */
void hf_console_exit(int status);
