#include "libmpi/process/program.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libmpi/base/state.h"
#include "libmpi/core/info.h"

/* Returns `path` as an absolute path, which the caller frees. */
static char *absolute(const char *path)
{
    char *own = *path == '/' ? NULL : get_current_dir_name();
    char *whole = own ? hf_format("%s%s%s", own, *path ? "/" : "", path) : hf_format("%s", path);
    free(own);
    return whole;
}

/* Returns the path of `command` in one of the directories of `search_path`. If there is none, returns a copy of
 * `command`, for the daemon to look up in PATH. The caller frees the result. */
static char *locate(const char *command, const char *search_path)
{
    char *copy = hf_format("%s", search_path ? search_path : ""), *rest = NULL, *found = NULL;
    for (char *entry = strtok_r(copy, ":", &rest); entry && !found && *command != '/';
         entry = strtok_r(NULL, ":", &rest)) {
        char *directory = absolute(entry);
        struct stat file;
        found = hf_format("%s/%s", directory, command);
        if (access(found, X_OK) || stat(found, &file) || !S_ISREG(file.st_mode)) {
            free(found);
            found = NULL;
        }
        free(directory);
    }
    free(copy);
    return found ? found : hf_format("%s", command);
}

static void add_hosts(struct hf_spawned_program *program, const char *list)
{
    char *copy = hf_format("%s", list), *rest = NULL;
    for (char *name = strtok_r(copy, ", \t", &rest); name; name = strtok_r(NULL, ", \t", &rest))
        *HF_APPEND(program->hosts, program->host_count) =
            hf_format("%s", strcasecmp(name, "localhost") ? name : hf_state.welcome->node_name);
    free(copy);
}

static void add_environment(struct hf_spawned_program *program, const char *errhandler)
{
    static const char prefix[] = HF_ERRHANDLER_VARIABLE "=";
    if (errhandler)
        *HF_APPEND(program->environment, program->variable_count) = hf_format("%s%s", prefix, errhandler);
    for (char **variable = environ; variable && *variable; variable++)
        if (!errhandler || strncmp(*variable, prefix, sizeof prefix - 1))
            *HF_APPEND(program->environment, program->variable_count) = hf_format("%s", *variable);
}

int hf_program_list_add(struct hf_program_list *list, const char *command, char *const argv[], int count, MPI_Info info)
{
    const struct hf_info *hints = hf_object_from(info, HF_KIND_INFO);
    if (!command || !*command)
        return hf_fail(MPI_ERR_ARG, "the command is missing");
    if (count < 0)
        return hf_bad_value(MPI_ERR_ARG, "maxprocs", count, "at least 0");
    if (!hints && info != MPI_INFO_NULL)
        return hf_bad_handle(MPI_ERR_INFO, "info", NULL);
    const char *directory = hf_info_value(hints, "wdir"), *hosts = hf_info_value(hints, "host");
    struct hf_spawned_program *program = HF_APPEND(list->programs, list->count);
    *program = (struct hf_spawned_program){.ranks = (uint32_t)count, .directory = absolute(directory ? directory : "")};
    *HF_APPEND(program->argv, program->argc) = locate(command, hf_info_value(hints, "path"));
    for (; argv && *argv; argv++)
        *HF_APPEND(program->argv, program->argc) = hf_format("%s", *argv);
    if (hosts)
        add_hosts(program, hosts);
    add_environment(program, hf_info_value(hints, "mpi_initial_errhandler"));
    return MPI_SUCCESS;
}

static void free_words(char **words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(words[i]);
    free(words);
}

void hf_program_list_free(struct hf_program_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct hf_spawned_program *program = &list->programs[i];
        free(program->directory);
        free_words(program->argv, program->argc);
        free_words(program->environment, program->variable_count);
        free_words(program->hosts, program->host_count);
    }
    free(list->programs);
}
