/* Reads a config file of names and values, and accepts the usual variations in how people write them. */
#pragma once

/* Calls `take` for each setting, with the name in lower case and `_` changed to `-`. If `take` calls hf_usage_error,
 * the message names the file and the line. */
void hf_config_file_read(const char *path, void (*take)(const char *name, const char *value));
