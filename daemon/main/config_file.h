/* Reads a config file with one setting on each line, written as `name = value`, `name: value` or `name value`. */
#pragma once

/* Calls `take` for each setting, with the name in lower case and `_` changed to `-`. If `take` calls hf_usage_error,
 * the message names the file and the line. */
void hf_config_file_read(const char *path, void (*take)(const char *name, const char *value));
