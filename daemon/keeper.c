#include "daemon/keeper.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/board.h"
#include "proto/map.h"

/* Processes may fork while they are being killed. */
enum { SWEEP_LIMIT = 8 };

static int to_keeper = -1;
static pid_t keeper;

static bool descends_from_rank(pid_t pid, const char *socket_path)
{
    char path[64], *variable = NULL;
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    FILE *file = fopen(path, "re");
    bool found = false;
    for (size_t room = 0; file && !found && getdelim(&variable, &room, '\0', file) > 0;) {
        int socket_at = 0;
        sscanf(variable, HF_RANK_VARIABLE "=%*[0-9a-f]:%*u:%n", &socket_at);
        found = socket_at && !strcmp(variable + socket_at, socket_path);
    }
    free(variable);
    if (file)
        fclose(file);
    return found;
}

/* Finds the descendants that left their rank's process group. Returns whether there were any. */
static bool sweep(const char *socket_path)
{
    bool any = false;
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && descends_from_rank(pid, socket_path))
            any |= !kill(pid, SIGKILL);
    }
    if (processes)
        closedir(processes);
    return any;
}

static void kill_strays(const char *socket_path)
{
    for (int sweeps = 0; sweeps < SWEEP_LIMIT && sweep(socket_path); sweeps++)
        continue;
}

static _Noreturn void keep(int from_daemon, const char *socket_path, char **argv)
{
    static const char name[] = "hf-keeper";
    size_t room = strlen(argv[0]);
    for (char **word = argv; *word; word++)
        memset(*word, 0, strlen(*word));
    memcpy(argv[0], name, HF_MIN(room, sizeof name - 1));
    prctl(PR_SET_NAME, name);
    setsid();
    signal(SIGTERM, SIG_IGN);
    dup2(from_daemon, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    struct hf_map groups = {0};
    for (pid_t group; read(STDIN_FILENO, &group, sizeof group) == sizeof group;) {
        if (group > 0)
            hf_map_put(&groups, (uint64_t)group, (void *)(intptr_t)group);
        else
            hf_map_remove(&groups, (uint64_t)-group);
    }
    HF_MAP_EACH (group, &groups, void)
        kill(-(pid_t)(intptr_t)group, SIGKILL);
    /* Reading others' environments is slow, and the survivors' recovery needs the cores first. */
    (void)!nice(10);
    kill_strays(socket_path);
    _exit(0);
}

bool hf_keeper_start(const char *socket_path, char **argv)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) || (keeper = fork()) < 0)
        return false;
    if (!keeper)
        keep(ends[0], socket_path, argv);
    close(ends[0]);
    to_keeper = ends[1];
    fcntl(to_keeper, F_SETFL, O_NONBLOCK);
    /* Orphans become this process's children, where hf_keeper_kill_descendants finds them. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return true;
}

void hf_keeper_add_group(pid_t group)
{
    (void)!write(to_keeper, &group, sizeof group);
}

void hf_keeper_remove_group(pid_t group)
{
    hf_keeper_add_group(-group);
}

/* Returns false if the kernel does not list them. */
static bool kill_children(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    for (int pid; fscanf(file, "%d", &pid) == 1;)
        kill(pid, SIGKILL);
    fclose(file);
    return true;
}

void hf_keeper_kill_descendants(void)
{
    /* Each death hands the dead process's children to this one. Without the list, the keeper does the work. */
    while (kill_children() && wait(NULL) > 0)
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
}
