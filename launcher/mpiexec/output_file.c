#include "launcher/mpiexec/output_file.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base/text.h"

/* Appends `text` with each % doubled, so that the daemon does not expand a %j in a directory's name. */
static void append_escaped(struct hf_buffer *pattern, const char *text)
{
    for (; *text; text++)
        hf_buffer_append(pattern, *text == '%' ? "%%" : text, *text == '%' ? 2 : 1);
}

/* Turns the --output pattern into a path to check, by replacing each %% with %. A %j stays as it is, because the job
 * has no id yet. A path with %j is therefore checked as a file that does not exist yet. */
static char *unescaped(const char *pattern)
{
    struct hf_buffer path = {0};
    for (const char *at = pattern; *at; at += 1 + !strncmp(at, "%%", 2))
        hf_buffer_append(&path, at, 1);
    return hf_buffer_to_text(&path);
}

/* Returns the reason why the job's output cannot be written to `path`, or NULL if it can. */
static const char *why_unwritable(const char *path)
{
    struct stat status;
    if (!stat(path, &status))
        return !S_ISREG(status.st_mode) && strcmp(path, "/dev/null") ? "it is not a regular file"
               : access(path, W_OK)                                  ? strerror(errno)
                                                                     : NULL;
    if (errno != ENOENT)
        return strerror(errno);
    if (!lstat(path, &status))
        return "it is a link to nothing";
    char *copy = hf_format("%s", path);
    const char *why = path[strlen(path) - 1] == '/'        ? strerror(ENOENT)
                      : access(dirname(copy), W_OK | X_OK) ? strerror(errno)
                                                           : NULL;
    free(copy);
    return why;
}

static void complain(const char *path, const char *why, const char *consequence)
{
    char *text = hf_format("cannot write the job's output to %s: %s%s", path, why, consequence);
    hf_make_printable(text);
    fprintf(stderr, "mpiexec: %s\n", text);
    free(text);
}

static void check_default(const char *directory)
{
    char *path = hf_format("%s/holdfast-%%j.log", directory);
    const char *why = why_unwritable(path);
    if (why)
        complain(path, why, "; only its last 4 MiB will be kept, unless you give --output");
    free(path);
}

void hf_output_file_check(Hf__JobSpec *spec)
{
    if (!*spec->output_file) {
        check_default(spec->apps[0]->directory);
        return;
    }
    char *path = unescaped(spec->output_file);
    const char *why = why_unwritable(path);
    if (why) {
        complain(path, why, "");
        _Exit(1);
    }
    /* Resolve symbolic links now, since the daemon refuses to open an output file that is itself a link. */
    char *existing = realpath(path, NULL), *here = get_current_dir_name();
    struct hf_buffer pattern = {0};
    append_escaped(&pattern, existing ? existing : *path == '/' || !here ? "" : here);
    if (!existing)
        hf_buffer_print(&pattern, "%s%s", pattern.size ? "/" : "", spec->output_file);
    spec->output_file = hf_buffer_to_text(&pattern);
    free(existing);
    free(here);
    free(path);
}
