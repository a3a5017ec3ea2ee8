#include "libmpi/checkpoint/directory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "libmpi/base/state.h"

/* Writes the job's id in the checkpoint directory, or checks that it is there, to test whether the nodes share that
 * directory. Returns whether it succeeded. The id goes in mpiexec's lock file, so that no extra file is left behind. */
static bool do_task(enum hf_mark_task task)
{
    uint64_t mark;
    char *path = hf_format("%s/.lock", hf_state.welcome->checkpoint_directory);
    int fd = open(path, (task == HF_WRITE_MARK ? O_WRONLY | O_CREAT : O_RDONLY) | O_CLOEXEC, 0666);
    free(path);
    if (fd < 0)
        return false;
    bool has_mark = task == HF_WRITE_MARK ? hf_write_at(fd, &hf_state.job, sizeof mark, 0)
                                          : hf_read_at(fd, &mark, sizeof mark, 0) && mark == hf_state.job;
    return !close(fd) && has_mark;
}

static struct hf_part_metadata *read_metadata(const char *checkpoint_path, struct hf_saved_version version)
{
    struct hf_part_metadata *metadata = NULL;
    char *folder = hf_saved_version_path(checkpoint_path, version), *path = hf_part_layer_path(folder, 0, 0);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        hf_part_metadata_read(fd, &(struct hf_part_header){0}, &metadata);
        close(fd);
    }
    free(folder);
    free(path);
    return metadata;
}

static void work(struct hf_chore *chore)
{
    struct hf_probe *probe = (struct hf_probe *)chore;
    probe->has_mark = probe->task && do_task(probe->task);
    if (!probe->checkpoint_path)
        return;
    struct hf_saved_version *versions;
    size_t count;
    probe->was_listed = hf_saved_versions(probe->checkpoint_path, &versions, &count) &&
                        (count || !access(hf_state.welcome->checkpoint_directory, F_OK));
    probe->floor = count ? versions[0].version : 0;
    for (size_t i = 0; i < count && !probe->newest; i++)
        if (!versions[i].partial)
            probe->newest = read_metadata(probe->checkpoint_path, versions[i]);
    free(versions);
}

static void clear(struct hf_chore *chore)
{
    struct hf_probe *probe = (struct hf_probe *)chore;
    hf_part_metadata_free(probe->newest);
    free(probe->checkpoint_path);
}

struct hf_probe *hf_probe_start(const char *name, enum hf_mark_task task)
{
    struct hf_probe *probe = hf_allocate(sizeof *probe);
    *probe = (struct hf_probe){.chore = {.work = work, .clear = clear}, .task = task};
    if (name)
        probe->checkpoint_path = hf_checkpoint_path(hf_state.welcome->checkpoint_directory, name);
    hf_chore_start(&probe->chore);
    return probe;
}
