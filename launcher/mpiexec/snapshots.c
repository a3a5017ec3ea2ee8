#include "launcher/mpiexec/snapshots.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "launcher/mpiexec/abi.h"
#include "launcher/mpiexec/programs.h"
#include "proto/base/installed.h"
#include "proto/cli/saved_job.h"
#include "proto/layout/checkpoint_format.h"
#include "proto/layout/snapshot.h"
#include "proto/layout/undo.h"
#include "proto/loop/agent.h"
#include "proto/wire/message.h"

enum { OPEN_FOLDERS = 8, CLEAN_UP_LIMIT_MS = 10 * 1000 };

void hf_set_snapshot_interval(struct hf_options *options, const char *option, const char *value)
{
    Hf__JobSpec *spec = &options->spec;
    options->has_snapshot_interval = true;
    spec->snapshot_auto = !strcasecmp(value, "auto");
    spec->snapshot_every_ms =
        spec->snapshot_auto || !strcasecmp(value, "never") ? 0 : hf_parse_time_ms(option, value, 1);
}

void hf_set_suspend_time(struct hf_options *options, const char *option, const char *value)
{
    options->spec.suspend_after_ms = hf_parse_time_ms(option, value, 1);
}

void hf_set_suspend_signal(struct hf_options *options, const char *option, const char *value)
{
    int number = options->suspend_signal = hf_parse_signal(value);
    if (number == SIGKILL || number == SIGSTOP || number == SIGCHLD || number == SIGPIPE || number == SIGCONT)
        hf_usage_error("%s cannot use SIG%s; give a signal such as USR1 or TERM", option, sigabbrev_np(number));
}

void hf_set_resume(struct hf_options *options, const char *option, const char *value)
{
    if (!*value)
        hf_usage_error("%s needs a directory", option);
    options->resume_directory = value;
}

static bool has_snapshot(const char *directory)
{
    struct hf_saved_version *versions;
    char *path = hf_checkpoint_path(directory, HF_SNAPSHOT_NAME);
    size_t count = 0;
    bool found = false;
    if (!hf_saved_versions(path, &versions, &count))
        hf_usage_error("cannot read %s: %s", path, strerror(errno));
    for (size_t i = 0; i < count; i++)
        found |= !versions[i].partial;
    free(versions);
    free(path);
    return found;
}

static void take_over(struct hf_options *options, const Hf__JobSpec *saved)
{
    Hf__JobSpec *spec = &options->spec;
    for (size_t i = 0; i < saved->n_apps; i++) {
        Hf__App *app = (i ? hf_program_add(options) : options->programs)->app;
        if (!i && app->ranks && (saved->n_apps > 1 || app->ranks != saved->apps[0]->ranks))
            hf_usage_error("a job is resumed with the ranks that it had, so leave out -n");
        *app = *saved->apps[i];
    }
    spec->policy = options->has_policy ? spec->policy : saved->policy;
    spec->max_restarts = options->has_max_restarts ? spec->max_restarts : saved->max_restarts;
    if (!options->has_snapshot_interval && spec->policy == saved->policy) {
        options->has_snapshot_interval = true;
        spec->snapshot_auto = saved->snapshot_auto;
        spec->snapshot_every_ms = saved->snapshot_every_ms;
    }
    if (!spec->checkpoint_copies && !spec->checkpoint_data_shards) {
        spec->checkpoint_copies = saved->checkpoint_copies;
        spec->checkpoint_data_shards = saved->checkpoint_data_shards;
        spec->checkpoint_parity_shards = saved->checkpoint_parity_shards;
    }
    spec->name = *spec->name ? spec->name : saved->name;
    spec->encrypt |= saved->encrypt;
    spec->input_rank = saved->input_rank;
    spec->input = saved->input;
    spec->input_is_whole = saved->input_is_whole;
    spec->checkpoint_inputs = saved->checkpoint_inputs;
    spec->checkpoint_adopt |= saved->checkpoint_adopt;
    spec->roster = saved->roster;
    spec->logs_files = saved->logs_files;
    /* Keep the saved path of the undo log, unless the log is inside the checkpoint directory. That directory may have
     * been moved, so place_undo_log then works the path out again. */
    if (strcmp(basename(saved->undo_directory), HF_UNDO_FOLDER))
        spec->undo_directory = saved->undo_directory;
    if (!spec->logs_files &&
        (spec->policy == HF__POLICY__POLICY_ROLLBACK || spec->snapshot_auto || spec->snapshot_every_ms))
        hf_usage_error("the job was started without a log of its files, so it can only be suspended and moved");
}

void hf_resume_load(struct hf_options *options)
{
    static Hf__JobSpec *volatile saved;
    const char *directory = options->resume_directory;
    char *problem;
    if (!(saved = hf_saved_job_read(directory, &options->spec.resume_version, &problem)))
        hf_usage_error(problem ? "%s" : "there is no snapshot in %s", problem ? problem : directory);
    char *given = realpath(options->spec.checkpoint_directory, NULL), *own = realpath(directory, NULL);
    if (*options->spec.checkpoint_directory && (!given || !own || strcmp(given, own)))
        hf_usage_error("a resumed job keeps its snapshots in the directory of --resume, so leave out --checkpoint-dir");
    options->spec.checkpoint_directory = (char *)directory;
    take_over(options, saved);
    free(given);
    free(own);
}

static int remove_entry(const char *path, HF_UNUSED const struct stat *status, HF_UNUSED int kind,
                        HF_UNUSED struct FTW *place)
{
    remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void place_undo_log(Hf__JobSpec *spec)
{
    const char *directory = spec->checkpoint_directory, *working = spec->apps[0]->directory;
    if (*spec->undo_directory)
        return;
    spec->undo_directory = *directory ? hf_format("%s/" HF_UNDO_FOLDER, directory)
                                      : hf_format("%s/.holdfast-undo-%016" PRIx64, working, hf_random_id());
    if (!*directory && spec->logs_files && access(working, W_OK) && errno != ENOENT)
        hf_usage_error("cannot keep the log of the job's files in %s: %s; give a --checkpoint-dir", working,
                       strerror(errno));
    if (!*directory || spec->resume_version)
        return;
    if (has_snapshot(directory))
        hf_usage_error("%s has the snapshot of a job; go on with that by --resume, or remove the directory", directory);
    remove_tree(spec->undo_directory);
}

void hf_snapshots_prepare(struct hf_options *options)
{
    Hf__JobSpec *spec = &options->spec;
    bool rolls_back = spec->policy == HF__POLICY__POLICY_ROLLBACK,
         suspends = spec->suspend_after_ms || options->suspend_signal;
    bool is_wanted = rolls_back || suspends || options->has_snapshot_interval;
    struct stat input;
    if (suspends && !*spec->checkpoint_directory)
        hf_usage_error("a job that is to be suspended needs a --checkpoint-dir");
    if (options->suspend_signal && spec->detach)
        hf_usage_error("--suspend-on needs mpiexec to stay; use holdfast suspend for a job with --detach");
    if ((suspends || spec->snapshot_auto || spec->snapshot_every_ms) && spec->policy == HF__POLICY__POLICY_CONTINUE)
        hf_usage_error("a job under --on-failure continue handles failures itself, and has no snapshots");
    spec->snapshot_auto |= rolls_back && !options->has_snapshot_interval;
    spec->logs_files |= is_wanted && !spec->resume_version;
    spec->input_is_repeatable = fstat(STDIN_FILENO, &input) || S_ISREG(input.st_mode);
    char *beside = hf_program_beside("../lib/" HF_UNDO_LIBRARY), *library = realpath(beside, NULL);
    free(beside);
    /* LD_PRELOAD splits at spaces and colons and has no quoting, so the library's path must have neither. */
    if (!library || strpbrk(library, ": ")) {
        if (spec->logs_files)
            hf_usage_error("snapshots need %s, on a path without spaces or colons",
                           library ? library : HF_UNDO_LIBRARY);
        free(library);
        return;
    }
    spec->undo_library = library;
    place_undo_log(spec);
    for (size_t i = 0; spec->logs_files && !spec->resume_version && i < spec->n_apps; i++)
        hf_abi_prepare_for_snapshots(spec->apps[i]);
}

static void clean_up(const Hf__Finished *job)
{
    char *path = hf_checkpoint_path(job->checkpoint_directory, HF_SNAPSHOT_NAME);
    bool has_directory = *job->checkpoint_directory;
    if (has_directory && !job->status)
        remove_tree(path);
    if (*job->undo_directory && job->status != HF_STATUS_SUSPENDED && (!has_directory || access(path, F_OK)))
        remove_tree(job->undo_directory);
    free(path);
}

void hf_snapshots_clean_up(const Hf__Finished *job)
{
    int ends[2];
    if (!job->had_snapshot || pipe2(ends, O_CLOEXEC))
        return;
    /* Remove the files in a child process, since the storage may hang. Wait a limited time for the child to exit, which
     * closes the pipe. */
    if (!fork()) {
        dup2(ends[1], STDIN_FILENO);
        closefrom(STDOUT_FILENO);
        clean_up(job);
        _exit(0);
    }
    close(ends[1]);
    hf_fd_is_ready(ends[0], POLLIN, CLEAN_UP_LIMIT_MS);
    close(ends[0]);
}
