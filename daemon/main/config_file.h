/* Reading lines of a name and a value, in the ways that people type them. */
#pragma once

/* Calls `take` for each setting, with its name in lower case and with dashes. That returns NULL or a problem, and so
 * does this, with the file and line before it. The caller of either frees the problem. */
char *hf_config_file_read(const char *path, char *(*take)(const char *name, const char *value));
