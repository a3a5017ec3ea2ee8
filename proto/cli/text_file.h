/* The text files that people write, however an editor has saved them. What cannot be read is a usage error. */
#pragma once

#include <stdbool.h>

struct hf_text_format {
    unsigned limit_mib;
    bool may_be_utf16;
};

/* HF_LAUNCH_FILE is for mpiexec's hostfiles and --configfile, and HF_CONFIG_FILE for holdfastd's config file. */
#define HF_LAUNCH_FILE ((struct hf_text_format){.limit_mib = 16, .may_be_utf16 = true})
#define HF_CONFIG_FILE ((struct hf_text_format){.limit_mib = 1})

/* Calls `take` with each line, without its ending. Usage errors meanwhile name the file and the line. */
void hf_text_file_read(const char *path, struct hf_text_format format, void (*take)(void *data, char *line),
                       void *data);

/* Puts `to` in place of each `from`, such as a no-break space in text that was pasted from a web page. */
void hf_replace_all(char *text, const char *from, char to);
