/* Parses what users type. On bad input, these functions print a usage error and exit. Their parameter `what` is the
 * name by which that message refers to the value. */
#pragma once

#include "proto/base/util.h"

enum { HF_STATUS_USAGE = 2 };

/* Sets the command name with which usage errors begin. Unless `topic` is NULL, the errors end with "Try 'TOPIC
 * --help'." */
void hf_usage_command(const char *name, const char *topic);

_Noreturn void hf_usage_error(const char *format, ...) HF_PRINTF(1, 2);

/* Makes later usage errors begin with "PATH:LINE: ", until this function is called with a NULL `path`. */
void hf_usage_source(const char *path, unsigned line);

uint32_t hf_parse_count(const char *what, const char *text, uint32_t least, uint32_t most);
uint64_t hf_parse_time_ms(const char *what, const char *text, uint64_t least_ms);
uint64_t hf_parse_size(const char *what, const char *text);
int hf_parse_signal(const char *text);

/* Returns the index of `value` in `choices`, a list of words separated by '|'. Any other value is a usage error. */
int hf_parse_choice(const char *option, const char *value, const char *choices);

char *hf_trim(char *text);

/* Returns the edit distance: the number of letters added, dropped, changed or swapped. A difference in case, or '_'
 * typed for '-', costs nothing. If `typed` is a prefix of `known` with three letters or more, the distance is 1. */
size_t hf_spelling_distance(const char *typed, size_t typed_length, const char *known, size_t known_length);
