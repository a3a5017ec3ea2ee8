/* Reading lines of a name and a value, in the ways that people type them. */
#pragma once

/* Calls `take` for each setting, with its name in lower case and with dashes. Usage errors meanwhile name the file and
 * the line. */
void hf_config_file_read(const char *path, void (*take)(const char *name, const char *value));
