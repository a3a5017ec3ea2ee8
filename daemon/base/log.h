/* The daemon's standard error. No call here waits for it: a thread does the writing, and lines that its queue has no
 * room for are dropped, counted and owned up to. The calls allocate nothing, and any thread may make them. */
#pragma once

#include "proto/base/util.h"

enum hf_log_level { HF_LOG_ERROR, HF_LOG_WARNING, HF_LOG_INFO, HF_LOG_DEBUG };

/* Lines above this level are left out. It begins as HF_LOG_WARNING, and so a private daemon shows its user those. */
void hf_log_set_level(enum hf_log_level level);
bool hf_log_shows(enum hf_log_level level);

/* One line, with the daemon's name before it and its control characters replaced. */
void hf_log_at(enum hf_log_level level, const char *format, ...) HF_PRINTF(2, 3);

/* For the daemon's own trouble, which every level shows. */
#define hf_log(...) hf_log_at(HF_LOG_ERROR, __VA_ARGS__)
#define hf_log_warning(...) hf_log_at(HF_LOG_WARNING, __VA_ARGS__)
#define hf_log_info(...) hf_log_at(HF_LOG_INFO, __VA_ARGS__)
#define hf_log_debug(...) hf_log_at(HF_LOG_DEBUG, __VA_ARGS__)

/* Bytes as they are, at every level. */
void hf_log_write(const char *text, size_t size);

/* Waits up to half a second for the queue to be written. `exit` does this; call it before `_exit` and `exec`. */
void hf_log_flush(void);
