/* `holdfast checkpoints`, which lists and verifies the versions in a checkpoint directory. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "launcher/holdfast/json.h"
#include "proto/cli/table.h"
#include "proto/layout/checkpoint_file.h"

#define STATE(NAME) HF__VERSION_INFO__STATE__##NAME

struct listing {
    Hf__VersionInfo **versions;
    size_t count;
    bool has_failed;
};

static void describe_origin(Hf__VersionInfo *info, const struct hf_part_file *file)
{
    Hf__PartMetadata *metadata;
    hf_checkpoint_file_inspect(file->paged.layers[0].fd, &(struct hf_part_header){0}, &metadata);
    info->ranks = file->header.ranks;
    info->format = file->header.format;
    if (metadata && metadata->provenance)
        info->command = hf_format("%s", metadata->provenance->command);
    hf_message_free(metadata);
}

/* Checks one rank's file of a checkpoint version, and adds the file's size to `info`. Returns a description of what is
 * wrong with the file, or NULL if nothing is. */
static const char *add_part(Hf__VersionInfo *info, struct hf_saved_version saved, uint32_t rank)
{
    struct hf_part_file file;
    const char *problem = hf_part_file_open(&file, info->path, saved, rank);
    if (!problem && !rank)
        describe_origin(info, &file);
    if (!problem && file.header.ranks != info->ranks)
        problem = "it has another number of ranks";
    if (!problem && hf_has_option(HF_OPTION_VERIFY))
        problem = hf_part_file_verify(&file);
    if (!problem) {
        info->bytes += file.header.bytes;
        info->written_bytes += file.header.stored_bytes;
    }
    hf_part_file_close(&file);
    return problem;
}

/* Describes a saved version of a checkpoint. Returns NULL if a running job removes the version while it is being
 * read. */
static Hf__VersionInfo *describe(const char *checkpoint_path, const char *name, struct hf_saved_version saved)
{
    Hf__VersionInfo *info =
        hf_message_copy(HF_MESSAGE(VersionInfo, version_info, .name = (char *)name, .version = saved.version,
                                   .state = saved.partial                     ? STATE(PARTIAL)
                                            : hf_has_option(HF_OPTION_VERIFY) ? STATE(VERIFIED)
                                                                              : STATE(COMPLETE)));
    info->path = hf_saved_version_path(checkpoint_path, saved);
    for (uint32_t rank = 0; !saved.partial && !*info->problem && rank < HF_MAX(info->ranks, 1); rank++) {
        const char *problem = add_part(info, saved, rank);
        if (problem) {
            info->problem = hf_format("the part of rank %u: %s", rank, problem);
            info->state = STATE(DAMAGED);
        }
    }
    struct stat folder;
    if (stat(info->path, &folder)) {
        hf_message_free(info);
        return NULL;
    }
    info->time_ms = hf_modified_ns(&folder) / 1000000;
    return info;
}

static void add_checkpoint(struct listing *listing, const char *directory, const char *folder)
{
    struct hf_saved_version *versions;
    size_t count;
    char *path = hf_format("%s/%s", directory, folder), *name = hf_checkpoint_name(folder);
    if (!hf_saved_versions(path, &versions, &count) && errno != ENOTDIR) {
        hf_warn("cannot list %s: %m", path);
        listing->has_failed = true;
    }
    for (size_t i = 0; i < count; i++) {
        Hf__VersionInfo *info = describe(path, name, versions[i]);
        if (info) {
            *HF_APPEND(listing->versions, listing->count) = info;
            listing->has_failed |= info->state == STATE(DAMAGED);
        }
    }
    free(versions);
    free(name);
    free(path);
}

static void print_table(const struct listing *listing)
{
    struct hf_table table = hf_table_new("NAME >VERSION STATE >RANKS >SIZE >WRITTEN TIME ?COMMAND ?PROBLEM");
    for (size_t i = 0; i < listing->count; i++) {
        const Hf__VersionInfo *info = listing->versions[i];
        char time[32];
        strftime(time, sizeof time, "%F %T", localtime(&(time_t){(time_t)(info->time_ms / 1000)}));
        hf_table_add(&table, "%s", info->name);
        hf_table_add(&table, "%" PRIu64, info->version);
        hf_table_add_state(&table, HF_STATE_WORD(version_info, info));
        hf_table_add(&table, info->ranks ? "%u" : "-", info->ranks);
        hf_table_add(&table, "%s", info->ranks ? hf_size_of(info->bytes).text : "-");
        hf_table_add(&table, "%s", info->ranks ? hf_size_of(info->written_bytes).text : "-");
        hf_table_add(&table, "%s", time);
        hf_table_add(&table, "%s", info->command);
        hf_table_add(&table, "%s", info->problem);
    }
    hf_table_print(&table);
}

int hf_command_checkpoints(void)
{
    static struct listing listing;
    const char *directory = hf_arguments.operands[0];
    struct dirent **entries;
    int count = scandir(directory, &entries, NULL, versionsort);
    if (count < 0)
        hf_die("cannot list %s: %m", directory);
    for (int i = 0; i < count; free(entries[i++]))
        if (*entries[i]->d_name != '.' && strcmp(entries[i]->d_name, "lost+found"))
            add_checkpoint(&listing, directory, entries[i]->d_name);
    free(entries);
    if (hf_has_option(HF_OPTION_JSON)) {
        hf_json_array(listing.versions, listing.count);
        putchar('\n');
    } else {
        print_table(&listing);
    }
    if (!listing.count && !listing.has_failed)
        hf_warn("%s has no checkpoints; give the folder that was the job's --checkpoint-dir", directory);
    return listing.has_failed || (!listing.count && hf_has_option(HF_OPTION_VERIFY)) ? HF_STATUS_FAILED : 0;
}
