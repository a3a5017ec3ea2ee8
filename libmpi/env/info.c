#include "libmpi/env/info.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "libmpi/core/errhandler.h"
#include "libmpi/runtime/state.h"

static int start_argc;
static char **start_argv;
static char start_directory[MPI_MAX_INFO_VAL];

/* The GNU C library passes constructors the arguments of main. */
HF_AT_LOAD static void note_start(HF_UNUSED int argc, HF_UNUSED char **argv)
{
    if (!getcwd(start_directory, sizeof start_directory))
        start_directory[0] = '\0';
#ifdef __GLIBC__
    start_argc = argc;
    start_argv = argv;
#endif
}

static int check_key(const char *key)
{
    if (!*key || strnlen(key, MPI_MAX_INFO_KEY) == MPI_MAX_INFO_KEY)
        return hf_fail(MPI_ERR_INFO_KEY, "key must have from 1 to %d characters", MPI_MAX_INFO_KEY - 1);
    return MPI_SUCCESS;
}

static int look_up(const struct hf_info *info, const char *key, const char **value, int *found)
{
    HF_TRY(check_key(key));
    *value = hf_info_value(info, key);
    *found = *value != NULL;
    return MPI_SUCCESS;
}

int hf_info_dup(const struct hf_info *model, struct hf_info **copy)
{
    *copy = hf_info_new(model);
    return MPI_SUCCESS;
}

int hf_info_free(struct hf_info **info)
{
    if ((*info)->object.predefined)
        return hf_fail(MPI_ERR_INFO, "info is MPI_INFO_ENV, which cannot be freed");
    hf_release(*info);
    *info = NULL;
    return MPI_SUCCESS;
}

int hf_info_set(struct hf_info *info, const char *key, const char *value)
{
    HF_TRY(check_key(key));
    if (strnlen(value, MPI_MAX_INFO_VAL + 1) > MPI_MAX_INFO_VAL)
        return hf_fail(MPI_ERR_INFO_VALUE, "value is longer than %d characters", MPI_MAX_INFO_VAL);
    hf_info_put(info, key, value);
    return MPI_SUCCESS;
}

int hf_info_delete(struct hf_info *info, const char *key)
{
    HF_TRY(check_key(key));
    return hf_info_remove(info, key) ? MPI_SUCCESS : hf_fail(MPI_ERR_INFO_NOKEY, "info has no key \"%s\"", key);
}

int hf_info_get_string(const struct hf_info *info, const char *key, int *room, char *value, int *found)
{
    const char *text;
    if (*room < 0)
        return hf_bad_value(MPI_ERR_ARG, "buflen", *room, "at least 0");
    if (*room && !value)
        return hf_null_argument(MPI_ERR_ARG, "value");
    HF_TRY(look_up(info, key, &text, found));
    if (text)
        hf_give_string(text, room, value);
    return MPI_SUCCESS;
}

int hf_info_get(const struct hf_info *info, const char *key, int length, char *value, int *found)
{
    int room = HF_MIN(length, MPI_MAX_INFO_VAL) + 1;
    return hf_info_get_string(info, key, &room, value, found);
}

int hf_info_get_valuelen(const struct hf_info *info, const char *key, int *length, int *found)
{
    const char *text;
    HF_TRY(look_up(info, key, &text, found));
    if (text)
        *length = (int)strlen(text);
    return MPI_SUCCESS;
}

int hf_info_get_nthkey(const struct hf_info *info, int index, char *key)
{
    if (index < 0 || (size_t)index >= info->count)
        return hf_bad_value(MPI_ERR_ARG, "n", index, "at least 0, and less than the number of keys");
    sprintf(key, "%s", info->entries[index].key);
    return MPI_SUCCESS;
}

/* Cuts the value to what a user's buffer is sure to hold. */
static void put_words(struct hf_info *info, const char *key, int count, char *const words[])
{
    char text[MPI_MAX_INFO_VAL] = "";
    size_t length = 0;
    for (int i = 0; i < count && words[i] && length < sizeof text; i++)
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%s", i ? " " : "", words[i]);
    hf_info_put(info, key, text);
}

/* Only what is known without the daemon, so that it is the same before MPI_Init and after. */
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
    hf_info_put(info, "mpi_memory_alloc_kinds", HF_MEMORY_KINDS);
}

int hf_info_create_env(int argc, char *const argv[], struct hf_info **info)
{
    *info = hf_info_new(NULL);
    describe_start(*info, argc, argv);
    return MPI_SUCCESS;
}

void hf_info_fill_environment(void)
{
    const Hf__Welcome *welcome = hf_state.welcome;
    char count[16];
    snprintf(count, sizeof count, "%u",
             welcome->app && welcome->app->ranks ? welcome->app->ranks : welcome->world_size);
    describe_start(HF_INFO_ENV, 0, NULL);
    hf_info_put(HF_INFO_ENV, "maxprocs", count);
    hf_info_put(HF_INFO_ENV, "host", welcome->node_name);
}
