/* Reading what users type. Whatever is wrong ends the command with a usage error that names `what`. */
#pragma once

#include "proto/base/util.h"

enum { HF_STATUS_USAGE = 2 };

/* Usage errors begin with the command's name. They end with "Try 'TOPIC --help'.", unless `topic` is NULL. */
void hf_usage_command(const char *name, const char *topic);

_Noreturn void hf_usage_error(const char *format, ...) HF_PRINTF(1, 2);

/* Later usage errors begin with "PATH:LINE: ", until this is called with NULL. */
void hf_usage_source(const char *path, unsigned line);

uint32_t hf_parse_count(const char *what, const char *text, uint32_t least, uint32_t most);
uint64_t hf_parse_time_ms(const char *what, const char *text, uint64_t least_ms);

/* The position of `value` among the choices, which are separated by '|'. */
int hf_parse_choice(const char *option, const char *value, const char *choices);

char *hf_trim(char *text);

/* The edit distance: letters added, dropped, changed or swapped. Letter case and '_' for '-' cost nothing, and a prefix
 * of three letters or more costs 1. */
size_t hf_spelling_distance(const char *typed, size_t typed_length, const char *known, size_t known_length);
