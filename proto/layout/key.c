#include "proto/layout/key.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base/util.h"

#define LABEL "holdfast-key-"

enum { FORMAT_VERSION = 1, TEXT_LIMIT = 256 };

static char *create(const char *path, const uint8_t key[HF_KEY_BYTES])
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return hf_format("cannot create %s: %s", path, strerror(errno));
    char digits[2 * HF_KEY_BYTES + 1];
    for (size_t i = 0; i < HF_KEY_BYTES; i++)
        snprintf(digits + 2 * i, 3, "%02x", key[i]);
    char *problem = NULL;
    if (fchmod(fd, 0600) || dprintf(fd, LABEL "%d %s\n", FORMAT_VERSION, digits) < 0 || fsync(fd)) {
        problem = hf_format("cannot write %s: %s", path, strerror(errno));
        unlink(path);
    }
    close(fd);
    return problem;
}

char *hf_key_file_create(const char *path)
{
    uint8_t key[HF_KEY_BYTES];
    hf_random_bytes(key, sizeof key);
    return create(path, key);
}

char *hf_key_file_replace(const char *path, const uint8_t key[HF_KEY_BYTES])
{
    char *draft = hf_format("%s.%016" PRIx64, path, hf_random_id()), *problem = create(draft, key);
    if (!problem && rename(draft, path)) {
        problem = hf_format("cannot replace %s: %s", path, strerror(errno));
        unlink(draft);
    }
    int folder = open(dirname(draft), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!problem && (folder < 0 || fsync(folder)))
        problem = hf_format("cannot sync the folder of %s: %s", path, strerror(errno));
    if (folder >= 0)
        close(folder);
    free(draft);
    return problem;
}

static char *parse(const char *path, const char *text, uint8_t key[HF_KEY_BYTES])
{
    char version[8], digits[2 * HF_KEY_BYTES + 1], extra;
    text += strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3;
    int fields = sscanf(text, " " LABEL "%7[0-9] %64[0-9a-fA-F] %c", version, digits, &extra);
    if (fields >= 1 && strtol(version, NULL, 10) != FORMAT_VERSION)
        return hf_format("the key file %s has format %s, and this release reads format %d", path, version,
                         FORMAT_VERSION);
    if (fields != 2 || strlen(digits) != sizeof digits - 1)
        return hf_format("%s is not a key file; make one with 'holdfast keygen'", path);
    for (size_t i = 0; i < HF_KEY_BYTES; i++)
        key[i] = (uint8_t)strtol((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
    return NULL;
}

char *hf_key_file_read(const char *path, uint8_t key[HF_KEY_BYTES])
{
    char text[TEXT_LIMIT] = "", *problem;
    struct stat file;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &file) || read(fd, text, sizeof text - 1) < 0)
        problem = hf_format("cannot read the key file %s: %s", path, strerror(errno));
    else if (file.st_mode & (S_IRWXG | S_IRWXO))
        problem = hf_format("other users can read or change the key file %s (mode %04o); give it mode 0600", path,
                            file.st_mode & 0777);
    else if (file.st_uid != geteuid() && file.st_uid != 0)
        problem = hf_format("the key file %s belongs to another user (%u), who can read it", path, file.st_uid);
    else
        problem = parse(path, text, key);
    if (fd >= 0)
        close(fd);
    return problem;
}
