#include "launcher/mpiexec/abi.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/agent.h"

#define STANDARD_LIBRARY "libmpi_abi.so.1"

enum { HEAD_BYTES = 64 * HF_KIB, LISTING_BYTES = 256 * HF_KIB };

static const char *const mpich_libraries[] = {"libmpi.so.12", "libmpifort.so.12", "libmpicxx.so.12", "libmpich.so.12",
                                              "libmpichfort.so.12"};

void hf_set_abi(struct hf_options *options, const char *option, const char *value)
{
    options->abi = (enum hf_abi)(HF_ABI_MPICH + hf_parse_choice(option, value, "mpich|standard|none"));
}

static char **variable_of(const Hf__App *app, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < app->n_environment; i++)
        if (!strncmp(app->environment[i], name, length) && app->environment[i][length] == '=')
            return &app->environment[i];
    return NULL;
}

static void add_to_list(Hf__App *app, const char *name, const char *entry, bool first)
{
    char **variable = variable_of(app, name);
    const char *old = variable ? strchr(*variable, '=') + 1 : "";
    char *setting = hf_format("%s=%s%s%s", name, first ? entry : old, *old ? ":" : "", first ? old : entry);
    *(variable ? variable : HF_APPEND(app->environment, app->n_environment)) = setting;
}

/* The real path of what the daemon will run, or NULL if this host does not have it. */
static char *locate(const Hf__App *app)
{
    const char *name = app->argv[0];
    char **path = strchr(name, '/') ? NULL : variable_of(app, "PATH");
    char *folders = hf_format("%s:.", path ? *path + strlen("PATH=") : ""), *rest = NULL, *found = NULL;
    for (char *folder = strtok_r(folders, ":", &rest); folder && !found; folder = strtok_r(NULL, ":", &rest)) {
        char *file = *name == '/' ? hf_format("%s", name)
                                  : hf_format("%s/%s/%s", *folder == '/' ? "" : app->directory, folder, name);
        found = access(file, X_OK) ? NULL : realpath(file, NULL);
        free(file);
    }
    free(folders);
    return found;
}

static size_t read_all(int fd, char *buffer, size_t room)
{
    size_t size = 0;
    for (ssize_t got; size < room && (got = read(fd, buffer + size, room - size)) > 0;)
        size += (size_t)got;
    return size;
}

static bool is_dynamic(const char *head, size_t size)
{
    ElfW(Ehdr) file;
    ElfW(Phdr) segment;
    if (size < sizeof file || memcmp(head, ELFMAG, SELFMAG))
        return false;
    memcpy(&file, head, sizeof file);
    for (size_t at = file.e_phoff; file.e_phnum-- && at <= size - sizeof segment; at += sizeof segment) {
        memcpy(&segment, head + at, sizeof segment);
        if (segment.p_type == PT_INTERP)
            return true;
    }
    return false;
}

/* Most programs come from our own mpicc, and name our library and its folder. That spares them the loader's search. */
static bool may_need_help(const char *program, const char *folder)
{
    static char head[HEAD_BYTES];
    /* Without O_NONBLOCK, a pipe in the program's place would hold the launch up. */
    int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    size_t size = read_all(fd, head, sizeof head);
    close(fd);
    return is_dynamic(head, size) && !(memmem(head, size, STANDARD_LIBRARY, sizeof STANDARD_LIBRARY) &&
                                       memmem(head, size, folder, strlen(folder) + 1));
}

/* Has the dynamic loader list the libraries that the program would get, as ldd does. None of their code runs. */
static const char *list_libraries(const Hf__App *app, char *program)
{
    static char listing[LISTING_BYTES];
    Dl_info loader;
    int ends[2];
    if (!dladdr((void *)getauxval(AT_BASE), &loader) || pipe2(ends, O_CLOEXEC))
        return "";
    char **search_path = variable_of(app, "LD_LIBRARY_PATH");
    char *environment[] = {"LD_TRACE_LOADED_OBJECTS=1", search_path ? *search_path : NULL, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    posix_spawn_file_actions_addchdir_np(&actions, app->directory);
    pid_t pid;
    int failed = posix_spawn(&pid, loader.dli_fname, &actions, NULL,
                             (char *[]){(char *)loader.dli_fname, program, NULL}, environment);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    listing[read_all(ends[0], listing, sizeof listing - 1)] = '\0';
    close(ends[0]);
    if (!failed)
        waitpid(pid, NULL, 0);
    return listing;
}

/* What follows "NAME => " in a listing, or NULL. */
static const char *resolution_of(const char *listing, const char *name)
{
    char *line = hf_format("\t%s => ", name);
    const char *found = strstr(listing, line);
    found = found ? found + strlen(line) : NULL;
    free(line);
    return found;
}

static enum hf_abi abi_in(const char *listing, const char *folder)
{
    for (size_t i = 0; i < HF_COUNT_OF(mpich_libraries); i++)
        if (resolution_of(listing, mpich_libraries[i]))
            return HF_ABI_MPICH;
    const char *path = resolution_of(listing, STANDARD_LIBRARY);
    char *ours = hf_format("%s/" STANDARD_LIBRARY " (", folder);
    bool foreign = path && strncmp(path, ours, strlen(ours));
    free(ours);
    return foreign ? HF_ABI_STANDARD : HF_ABI_NONE;
}

static void preload(Hf__App *app, enum hf_abi abi, const char *folder)
{
    /* LD_PRELOAD is split at spaces, and has no quoting. */
    bool by_name = strchr(folder, ' ');
    if (strchr(folder, ':'))
        hf_usage_error("cannot preload Holdfast's libraries, because their folder's name has a colon: %s", folder);
    if (by_name) {
        char *links = hf_format("%s/mpich", folder);
        add_to_list(app, "LD_LIBRARY_PATH", links, false);
        free(links);
    }
    for (size_t i = 0; i < (abi == HF_ABI_MPICH ? HF_COUNT_OF(mpich_libraries) : 1); i++) {
        const char *name = abi == HF_ABI_MPICH ? mpich_libraries[i] : STANDARD_LIBRARY;
        char *library = by_name ? hf_format("holdfast-%s", name)
                                : hf_format("%s/%s%s", folder, abi == HF_ABI_MPICH ? "mpich/" : "", name);
        /* After the user's, which may be profilers. */
        add_to_list(app, "LD_PRELOAD", library, false);
        free(library);
    }
}

/* AddressSanitizer refuses to run unless its library is the first. */
static void keep_sanitizer_first(Hf__App *app, const char *listing)
{
    const char *line = strstr(listing, "\tlibasan.so");
    if (!line)
        return;
    char *name = hf_format("%.*s", (int)strcspn(line + 1, " "), line + 1);
    add_to_list(app, "LD_PRELOAD", name, true);
    free(name);
}

void hf_abi_apply(const struct hf_options *options)
{
    char *beside = hf_program_beside("../lib"), *folder = realpath(beside, NULL);
    if (!folder && (options->abi == HF_ABI_MPICH || options->abi == HF_ABI_STANDARD))
        hf_usage_error("--abi needs Holdfast's libraries, and there is no %s", beside);
    for (size_t i = 0; folder && options->abi != HF_ABI_NONE && i < options->spec.n_apps; i++) {
        Hf__App *app = options->spec.apps[i];
        char *program = locate(app);
        const char *listing = program && may_need_help(program, folder) ? list_libraries(app, program) : "";
        enum hf_abi abi = options->abi == HF_ABI_AUTOMATIC ? abi_in(listing, folder) : options->abi;
        if (abi != HF_ABI_NONE) {
            preload(app, abi, folder);
            keep_sanitizer_first(app, listing);
        }
        free(program);
    }
    free(folder);
    free(beside);
}
