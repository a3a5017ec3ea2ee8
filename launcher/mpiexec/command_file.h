/* The file that --configfile names. */
#pragma once

/* The words of a file that has one program to a line, as they would stand on the command line. NULL ends them. */
char **hf_command_file_read(const char *path);
