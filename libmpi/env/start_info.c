/* How the process was started, for MPI_INFO_ENV and MPI_Info_create_env. */
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "libmpi/base/state.h"
#include "libmpi/core/errhandler.h"
#include "libmpi/env/info.h"
#include "libmpi/gpu/gpu.h"

static int start_argc;
static char **start_argv;
static char start_directory[MPI_MAX_INFO_VAL];

/* Saves the working directory and the command line at load time. glibc passes main's arguments to ELF constructors. */
HF_AT_LOAD static void note_start(HF_UNUSED int argc, HF_UNUSED char **argv)
{
    if (!getcwd(start_directory, sizeof start_directory))
        start_directory[0] = '\0';
#ifdef __GLIBC__
    start_argc = argc;
    start_argv = argv;
#endif
}

/* Sets `key` to the words joined by spaces, truncated to fit a buffer of MPI_MAX_INFO_VAL bytes. */
static void put_words(struct hf_info *info, const char *key, int count, char *const words[])
{
    char text[MPI_MAX_INFO_VAL] = "";
    size_t length = 0;
    for (int i = 0; i < count && words[i] && length < sizeof text; i++)
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%s", i ? " " : "", words[i]);
    hf_info_put(info, key, text);
}

/* Sets the keys that describe how the process was started. It leaves out those that only the daemon knows, so that the
 * result is the same before and after MPI_Init. */
static void describe_start(struct hf_info *info, int argc, char *const argv[])
{
    if (!argv || argc < 1) {
        argc = start_argc;
        argv = start_argv;
    }
    if (argc > 0)
        put_words(info, "command", 1, argv);
    if (argc > 1)
        put_words(info, "argv", argc - 1, argv + 1);
    struct utsname system;
    if (!uname(&system))
        hf_info_put(info, "arch", system.machine);
    if (*start_directory)
        hf_info_put(info, "wdir", start_directory);
    const char *handler;
    hf_initial_errhandler(&handler);
    hf_info_put(info, "mpi_initial_errhandler", handler);
    hf_info_put(info, "mpi_memory_alloc_kinds", hf_memory_kinds());
}

int hf_info_create_env(int argc, char *const argv[], struct hf_info **info)
{
    *info = hf_info_new(NULL);
    describe_start(*info, argc, argv);
    return MPI_SUCCESS;
}

void hf_info_fill_environment(void)
{
    const struct hf_welcome *welcome = hf_state.welcome;
    describe_start(HF_INFO_ENV, 0, NULL);
    hf_info_put_number(HF_INFO_ENV, "maxprocs", welcome->app_ranks ? welcome->app_ranks : welcome->world_size);
    hf_info_put(HF_INFO_ENV, "host", welcome->node_name);
}
