/* Where Holdfast's own programs are. */
#pragma once

/* Returns the path of the program `name` in the running executable's directory. The caller frees it. */
char *hf_program_beside(const char *name);
