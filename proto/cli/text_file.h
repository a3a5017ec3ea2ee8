/* Reads text files that users write, with any line endings and with or without a byte order mark. A file that cannot be
 * read is a usage error. */
#pragma once

#include <stdbool.h>

struct hf_text_format {
    unsigned limit_mib;
    bool may_be_utf16;
};

/* HF_LAUNCH_FILE is for mpiexec's hostfiles and --configfile, and HF_CONFIG_FILE for holdfastd's config file. */
#define HF_LAUNCH_FILE ((struct hf_text_format){.limit_mib = 16, .may_be_utf16 = true})
#define HF_CONFIG_FILE ((struct hf_text_format){.limit_mib = 1})

/* Calls `take` with each line of the file, without its line ending. If `take` raises a usage error, the message starts
 * with the file's path and the line number. */
void hf_text_file_read(const char *path, struct hf_text_format format, void (*take)(void *data, char *line),
                       void *data);

/* Replaces each `from` in `text` with `to`. For example, `from` may be a no-break space pasted from a web page. */
void hf_replace_all(char *text, const char *from, char to);
