/* Reads the file that --configfile names. */
#pragma once

/* Reads a file with one program on each line. Returns the equivalent command line, as a NULL-terminated array. */
char **hf_command_file_read(const char *path);
