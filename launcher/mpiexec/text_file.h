/* The text files that mpiexec is given, however an editor has saved them. */
#pragma once

/* Calls `take` with each line, without its ending. Usage errors meanwhile name the file and the line. */
void hf_text_file_read(const char *path, void (*take)(void *data, char *line), void *data);

/* The words of a file that has one program to a line, as they would stand on the command line. */
char **hf_command_file_read(const char *path);
