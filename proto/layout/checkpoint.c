#include "proto/layout/checkpoint.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *hf_checkpoint_path(const char *directory, const char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    char escaped[3 * HF_CHECKPOINT_NAME_LIMIT + 1] = "", *end = escaped;
    for (size_t i = 0; name[i] && i < HF_CHECKPOINT_NAME_LIMIT; i++) {
        if (strchr(plain, name[i]) || (i && name[i] == '.'))
            *end++ = name[i];
        else
            end += sprintf(end, "%%%02X", (unsigned char)name[i]);
    }
    return hf_format("%s/%s", directory, escaped);
}

char *hf_checkpoint_name(const char *folder)
{
    char *name = hf_allocate(strlen(folder) + 1);
    for (char *end = name; *folder; end++) {
        int length = 0;
        if (sscanf(folder, "%%%2hhx%n", (unsigned char *)end, &length) != 1)
            *end = *folder;
        folder += HF_MAX(length, 1);
    }
    return name;
}

char *hf_saved_version_path(const char *checkpoint_path, struct hf_saved_version saved)
{
    return hf_format("%s/%" PRIu64 "-%016" PRIx64 "%s", checkpoint_path, saved.version, saved.id,
                     saved.partial ? ".partial" : "");
}

char *hf_part_layer_path(const char *folder, uint32_t rank, size_t layer)
{
    return layer ? hf_format("%s/%u.%zu", folder, rank, layer) : hf_format("%s/%u", folder, rank);
}

static int newest_first(const void *left, const void *right)
{
    const struct hf_saved_version *a = left, *b = right;
    if (a->version != b->version)
        return a->version < b->version ? 1 : -1;
    /* Order folders that have the same version number too, so that every node gets the same list whatever order readdir
     * gave. */
    return a->partial != b->partial ? a->partial - b->partial : (a->id > b->id) - (a->id < b->id);
}

bool hf_saved_versions(const char *checkpoint_path, struct hf_saved_version **versions, size_t *count)
{
    *versions = NULL;
    *count = 0;
    DIR *directory = opendir(checkpoint_path);
    if (!directory)
        return errno == ENOENT;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct hf_saved_version saved = {0};
        int end = 0;
        if (sscanf(entry->d_name, "%18" SCNu64 "-%16" SCNx64 "%n", &saved.version, &saved.id, &end) != 2)
            continue;
        saved.partial = !strcmp(entry->d_name + end, ".partial");
        if (saved.version && (saved.partial || !entry->d_name[end]))
            *HF_APPEND(*versions, *count) = saved;
    }
    closedir(directory);
    if (*count)
        qsort(*versions, *count, sizeof **versions, newest_first);
    return true;
}

void hf_saved_version_remove(const char *checkpoint_path, struct hf_saved_version saved)
{
    char *path = hf_saved_version_path(checkpoint_path, saved);
    /* First rename the folder to a ".partial" name, so that it never looks complete while half removed. Change its id
     * too, so that a node still writing this version cannot find the folder and complete it. Real ids are odd, so the
     * new, even id clashes with none. */
    saved = (struct hf_saved_version){saved.version, saved.id & ~(uint64_t)1, true};
    char *doomed = hf_saved_version_path(checkpoint_path, saved);
    bool is_renamed = !rename(path, doomed);
    free(is_renamed ? path : doomed);
    path = is_renamed ? doomed : path;
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
    rmdir(path);
    free(path);
}

bool hf_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)HF_MAX(written, 0);
    }
    return true;
}

size_t hf_app_first_word(const Hf__App *app)
{
    return app->n_argv > 1 && !strcmp(basename(app->argv[0]), "holdfast-pmix");
}
