/* The daemon's log, on standard error. Logging does not block: a thread does the writing. Lines that overflow its queue
 * are dropped, and the log says how many. The calls allocate nothing, and any thread may make them. */
#pragma once

#include "proto/base/util.h"

enum hf_log_level { HF_LOG_ERROR, HF_LOG_WARNING, HF_LOG_INFO, HF_LOG_DEBUG };

/* Lines more verbose than `level` are left out. The default is HF_LOG_WARNING, so a private daemon shows warnings. */
void hf_log_set_level(enum hf_log_level level);
bool hf_log_shows(enum hf_log_level level);

/* Logs one line, with the daemon's name before it and its control characters replaced. */
void hf_log_at(enum hf_log_level level, const char *format, ...) HF_PRINTF(2, 3);

/* hf_log is for the daemon's own errors, which are shown at every level. */
#define hf_log(...) hf_log_at(HF_LOG_ERROR, __VA_ARGS__)
#define hf_log_warning(...) hf_log_at(HF_LOG_WARNING, __VA_ARGS__)
#define hf_log_info(...) hf_log_at(HF_LOG_INFO, __VA_ARGS__)
#define hf_log_debug(...) hf_log_at(HF_LOG_DEBUG, __VA_ARGS__)

/* Logs `text` unchanged, whatever the log level. */
void hf_log_write(const char *text, size_t size);

/* Waits up to half a second for the queued lines to be written. This runs by itself at `exit`, but must be called
 * explicitly before `_exit` or `exec`. */
void hf_log_flush(void);
