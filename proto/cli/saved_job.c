#include "proto/cli/saved_job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "proto/layout/checkpoint_format.h"
#include "proto/layout/snapshot.h"

/* Returns the job that rank 0's image describes, or NULL with `*problem` set. */
static Hf__JobSpec *read_job(const char *path, struct hf_saved_version version, const char **problem)
{
    char *folder = hf_saved_version_path(path, version);
    struct hf_part_file file;
    struct hf_image_front front;
    Hf__JobSpec *job = NULL;
    if (!(*problem = hf_part_file_open(&file, folder, version, 0))) {
        bool is_read = file.paged.bytes >= sizeof front && hf_paged_read(&file.paged, 0, sizeof front, &front) &&
                       !memcmp(front.magic, HF_IMAGE_MAGIC, sizeof front.magic) &&
                       front.job.bytes <= HF_MESSAGE_LIMIT &&
                       front.job.offset <= file.paged.bytes - HF_MIN(front.job.bytes, file.paged.bytes);
        ProtobufCBinaryData bytes = {is_read ? front.job.bytes : 0, hf_allocate(is_read ? front.job.bytes + 1 : 1)};
        if (is_read && front.format == HF_IMAGE_FORMAT &&
            hf_paged_read(&file.paged, front.job.offset, bytes.len, bytes.data))
            job = hf_message_decode(&hf__job_spec__descriptor, bytes);
        *problem = is_read && front.format > HF_IMAGE_FORMAT ? "it is from a later release" : "it is damaged";
        free(bytes.data);
    }
    hf_part_file_close(&file);
    free(folder);
    if (job && job->n_apps)
        return job;
    hf_message_free(job);
    return NULL;
}

Hf__JobSpec *hf_saved_job_read(const char *directory, uint64_t *newest, char **problem)
{
    struct hf_saved_version *versions = NULL;
    size_t count = 0;
    Hf__JobSpec *job = NULL;
    char *path = hf_checkpoint_path(directory, HF_SNAPSHOT_NAME);
    const char *why = hf_saved_versions(path, &versions, &count) ? NULL : strerror(errno);
    for (size_t i = 0; i < count && !job; i++)
        job = versions[i].partial ? NULL : read_job(path, versions[i], &why);
    *newest = count ? versions[0].version : 0;
    *problem = !job && why ? hf_format("cannot resume from the snapshot in %s: %s", directory, why) : NULL;
    free(versions);
    free(path);
    return job;
}
