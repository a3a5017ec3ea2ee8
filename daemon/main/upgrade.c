#include "daemon/main/upgrade.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/background.h"
#include "daemon/base/command.h"
#include "daemon/cluster/nodes.h"
#include "daemon/job/events.h"
#include "daemon/job/owner.h"
#include "daemon/ranks/shutdown.h"
#include "daemon/stdio/log_sink.h"
#include "proto/base/crash_point.h"

/* Both releases must understand these. The variable holds the archive's descriptor and the reaper's lineage. */
#define VARIABLE "HOLDFAST_UPGRADE"
#define TRIAL_OPTION "--upgrade-trial"
#define TRIAL_PASSED "holdfastd: the trial has passed\n"

/* FORMAT is raised when a field changes its meaning. A later release must still load this one's. */
enum { FORMAT = 1, QUIET_LIMIT_S = 60 };

static char **command, *program;
static const char *config;
static void (*serialize_daemon)(struct hf_archive *archive);
static void (*restart_daemon)(void);
static uv_poll_t hang_ups;

static struct {
    enum { IDLE, BEFORE_TRIAL, IN_TRIAL, BEFORE_EXEC } stage;
    uint64_t asker, number, until_ms, stamp;
    /* For the trial's thread. */
    int archive_fd, status;
    char output[1024];
} upgrade;

struct hf_inheritance hf_upgrade_prepare(char **argv)
{
    struct hf_inheritance found = {.archive_fd = -1, .is_trial = argv[1] && !strcmp(argv[1], TRIAL_OPTION)};
    const char *variable = getenv(VARIABLE), *path = (const char *)getauxval(AT_EXECFN);
    for (char **word = argv + 1; found.is_trial && *word; word++)
        word[0] = word[1];
    if (found.is_trial)
        found.archive_fd = STDIN_FILENO;
    else if (variable)
        sscanf(variable, "%d %d %" SCNx64, &found.archive_fd, &found.reaper.lease_fd, &found.reaper.mark);
    unsetenv(VARIABLE);
    command = argv;
    /* A program that was started through a descriptor has no path of its own to read anew. */
    program = strncmp(path, "/dev/fd/", strlen("/dev/fd/")) ? hf_format("%s", path) : realpath("/proc/self/exe", NULL);
    return found;
}

const char *hf_upgrade_program(void)
{
    return program;
}

static void serialize_header(struct hf_archive *archive)
{
    uint32_t format = FORMAT;
    HF_ARCHIVE(archive, format, program, upgrade.asker, upgrade.number);
    if (format != FORMAT)
        hf_archive_fail(archive, "the saved state has format %u, and this program reads format %d", format, FORMAT);
}

struct hf_archive *hf_upgrade_open(struct hf_inheritance inheritance)
{
    size_t size = (size_t)HF_MAX(lseek(inheritance.archive_fd, 0, SEEK_END), 0);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, inheritance.archive_fd, 0);
    struct hf_archive *archive =
        hf_archive_open((ProtobufCBinaryData){bytes == MAP_FAILED ? 0 : size, bytes}, inheritance.is_trial);
    if (bytes != MAP_FAILED)
        munmap(bytes, size);
    close(inheritance.archive_fd);
    free(program);
    serialize_header(archive);
    HF_CRASH_POINT("upgrade.started");
    return archive;
}

void hf_upgrade_end_trial(void)
{
    _exit(dprintf(STDOUT_FILENO, TRIAL_PASSED) < 0);
}

static void answer(uint64_t asker, uint64_t number, const char *problem, const char *kept_settings)
{
    Hf__Upgrade *reply = HF_MESSAGE(Upgrade, upgrade, .number = number, .problem = (char *)problem,
                                    .kept_settings = (char *)kept_settings);
    if (asker)
        hf_cluster_send(hf_daemon_cluster(), asker, HF_NODE_MESSAGE(UPGRADED, .upgraded = reply));
}

void hf_upgrade_finish(const char *kept_settings)
{
    const Hf__Member *self = hf_daemon.self;
    if (*kept_settings)
        hf_log_warning("%s", kept_settings);
    hf_log_info("upgraded, and runs version %s", self->version);
    hf_nodes_announce_upgrade();
    hf_events_publish(HF__EVENT__KIND__NODE_UPGRADED, self->name, "node %s was upgraded, and runs version %s",
                      self->name, self->version);
    answer(upgrade.asker, upgrade.number, "", kept_settings);
    HF_CRASH_POINT("upgrade.loaded");
}

static void on_hang_up(uv_poll_t *poll, HF_UNUSED int status, HF_UNUSED int events)
{
    if (read(hf_poll_fd(poll), &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)) > 0)
        hf_upgrade_begin(0, 0);
}

/* Frees `problem`. */
static void give_up(char *problem)
{
    hf_make_printable(problem);
    hf_log("keeps its old program and settings: %s", problem);
    answer(upgrade.asker, upgrade.number, problem, "");
    free(problem);
    upgrade.stage = IDLE;
    hf_background_wind_down(false);
    uv_poll_start(&hang_ups, UV_READABLE, on_hang_up);
}

void hf_upgrade_listen(void (*serialize)(struct hf_archive *archive), const char *config_path,
                       void (*start_again)(void))
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    serialize_daemon = serialize;
    config = config_path;
    restart_daemon = start_again;
    if (uv_poll_init(hf_daemon.loop, &hang_ups, signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC))) {
        hf_log("cannot watch for signals: %m");
        hf_daemon_exit(1);
    }
    uv_poll_start(&hang_ups, UV_READABLE, on_hang_up);
}

static void await_quiet(int stage)
{
    upgrade.stage = stage;
    upgrade.until_ms = hf_now_ms() + (uint64_t)QUIET_LIMIT_S * 1000;
}

void hf_upgrade_begin(uint64_t asker, uint64_t number)
{
    if (upgrade.stage) {
        answer(asker, number, "another upgrade is under way", "");
        return;
    }
    upgrade.asker = asker;
    upgrade.number = number;
    await_quiet(BEFORE_TRIAL);
    hf_background_wind_down(true);
    /* A SIGHUP that comes meanwhile stays pending, since the files may have changed again. */
    uv_poll_stop(&hang_ups);
}

/* A hash that changes when the program or the settings do. */
static uint64_t stamp_files(void)
{
    uint64_t stamp = 0;
    for (const char *const *path = (const char *[]){program, config, NULL}; *path; path++) {
        struct stat file = {0};
        if (!stat(*path, &file) && S_ISREG(file.st_mode))
            stamp = hf_hash_add(hf_hash_add(hf_hash_add(stamp, file.st_ino), (uint64_t)file.st_size),
                                hf_hash_add((uint64_t)file.st_ctim.tv_sec, (uint64_t)file.st_ctim.tv_nsec));
    }
    return stamp;
}

/* Saves the state into `*fd`, and returns the archive, which lists the descriptors. */
static struct hf_archive *save(int *fd)
{
    struct hf_archive *archive = hf_archive_new();
    serialize_header(archive);
    serialize_daemon(archive);
    if ((*fd = memfd_create("holdfast-upgrade", MFD_CLOEXEC)) < 0 || !hf_archive_write(archive, *fd))
        hf_archive_fail(archive, "cannot save the state: %s", strerror(errno));
    return archive;
}

static void run_trial(HF_UNUSED void *data, int problem)
{
    char **argv = hf_duplicate((char *[]){program, TRIAL_OPTION}, 2 * sizeof *argv), **word = command;
    for (size_t count = 2; (*HF_APPEND(argv, count) = *++word);)
        continue;
    upgrade.status = problem ? HF_COMMAND_NOT_STARTED
                             : hf_command_run(argv, upgrade.archive_fd, upgrade.output, sizeof upgrade.output);
    close(upgrade.archive_fd);
    free(argv);
}

static void on_trial_ended(HF_UNUSED void *data)
{
    char *output = upgrade.output;
    HF_CRASH_POINT("upgrade.tried");
    if (!upgrade.status && strstr(output, TRIAL_PASSED))
        await_quiet(BEFORE_EXEC);
    else if (upgrade.status == HF_COMMAND_NOT_STARTED)
        give_up(hf_format("cannot start a process to try %s", program));
    else if (upgrade.status == HF_COMMAND_TIMED_OUT)
        give_up(hf_format("%s did not get through its trial in %d s", program, HF_COMMAND_LIMIT_S));
    else
        give_up(hf_format("%s failed its trial with status %d%s%.*s", program, upgrade.status, *output ? ": " : "",
                          (int)strcspn(output, "\r\n"), output));
}

static void begin_trial(void)
{
    upgrade.stamp = stamp_files();
    char *problem = hf_archive_close(save(&upgrade.archive_fd));
    if (problem) {
        hf_close_later(upgrade.archive_fd);
        give_up(problem);
        return;
    }
    upgrade.stage = IN_TRIAL;
    hf_owner_run_as(NULL, run_trial, on_trial_ended, NULL);
}

static void set_inherited(const struct hf_archive *archive, int archive_fd, bool is_inherited)
{
    size_t count;
    const int *fds = hf_archive_descriptors(archive, &count);
    for (size_t i = 0; i <= count; i++)
        fcntl(i < count ? fds[i] : archive_fd, F_SETFD, is_inherited ? 0 : FD_CLOEXEC);
}

static void run_new_program(void)
{
    int fd;
    struct hf_archive *archive = save(&fd);
    HF_CRASH_POINT("upgrade.saved");
    if (stamp_files() != upgrade.stamp)
        hf_archive_fail(archive, "the program or the settings changed during the trial");
    if (!hf_archive_has_failed(archive)) {
        char *value = hf_format("%d %d %" PRIx64, fd, hf_reaper_lineage().lease_fd, hf_reaper_lineage().mark);
        setenv(VARIABLE, value, true);
        free(value);
        set_inherited(archive, fd, true);
        hf_log_flush();
        execv(program, command);
        hf_archive_fail(archive, "cannot run %s: %s", program, strerror(errno));
        set_inherited(archive, fd, false);
        unsetenv(VARIABLE);
    }
    hf_close_later(fd);
    give_up(hf_archive_close(archive));
}

void hf_upgrade_advance(void)
{
    if (upgrade.stage != BEFORE_TRIAL && upgrade.stage != BEFORE_EXEC)
        return;
    enum hf_standing standing = hf_daemon.cluster->standing;
    bool is_quiet =
        standing == HF_FORMING || (standing == HF_RUNNING && hf_background_is_idle() && !hf_log_sinks_busy());
    if (hf_shutdown_is_under_way())
        give_up(hf_format("it is stopping"));
    else if (!is_quiet && hf_now_ms() > upgrade.until_ms)
        give_up(hf_format(standing == HF_PAUSED ? "it was cut off from its cluster for %d s"
                                                : "it was busy for %d s with checkpoints or with storage that is slow",
                          QUIET_LIMIT_S));
    else if (is_quiet && upgrade.stage == BEFORE_TRIAL)
        begin_trial();
    else if (is_quiet && standing == HF_FORMING)
        restart_daemon();
    else if (is_quiet)
        run_new_program();
}
