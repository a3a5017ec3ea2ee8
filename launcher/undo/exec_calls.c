/* Wrappers of exec and posix_spawn. They add the undo library to the new program's environment, so that its changes to
 * files are logged too. They allocate only on the stack, since the caller may be the child of a vfork. */
#include "launcher/undo/exec_calls.h"

#include <alloca.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/undo/epochs.h"
#include "launcher/undo/library.h"

#define PRELOAD "LD_PRELOAD="
#define SETTING HF_UNDO_VARIABLE "="

enum { ADDED_POINTERS = 3, ADDED_TEXT_BYTES = 64 };

static const char *own_path = "";

static const char *value_in(char *const *variables, const char *prefix)
{
    for (; variables && *variables; variables++)
        if (!strncmp(*variables, prefix, strlen(prefix)))
            return *variables + strlen(prefix);
    return "";
}

/* Returns the size of the buffer that `amend` needs to copy `variables` and add the undo library's, or 0 if nothing has
 * to be added. */
static size_t room_for(char *const *variables)
{
    const char *preloaded = value_in(variables, PRELOAD);
    size_t count = ADDED_POINTERS;
    if (!hf_is_logging() || (strstr(preloaded, HF_UNDO_LIBRARY) && *value_in(variables, SETTING)))
        return 0;
    for (; variables && *variables; variables++)
        count++;
    return count * sizeof(char *) + strlen(preloaded) + strlen(own_path) + strlen(hf_root_path(HF_SHARED_ROOT)) +
           ADDED_TEXT_BYTES;
}

static char **amend(char *const *variables, char **amended)
{
    const char *preloaded = value_in(variables, PRELOAD);
    size_t count = 0;
    for (; variables && *variables; variables++)
        if (strncmp(*variables, PRELOAD, strlen(PRELOAD)) && strncmp(*variables, SETTING, strlen(SETTING)))
            amended[count++] = *variables;
    char *text = amended[count] = (char *)(amended + count + ADDED_POINTERS);
    text += sprintf(text, PRELOAD "%s%s%s", preloaded, *preloaded ? ":" : "", own_path) + 1;
    sprintf(amended[count + 1] = text, SETTING "%" PRIu64 ":%s", hf_epoch_now(false), hf_root_path(HF_SHARED_ROOT));
    amended[count + 2] = NULL;
    return amended;
}

#define AMENDED(variables) (room_for(variables) ? amend(variables, alloca(room_for(variables))) : (char **)(variables))

void hf_exec_calls_start(void)
{
    Dl_info self;
    if (dladdr(&own_path, &self))
        own_path = self.dli_fname;
    /* Add the undo library's variables to `environ` too, since system and popen start programs through libc's internal
     * calls, which cannot be wrapped. The old array is left intact, because other threads may be reading it. */
    void *room = room_for(environ) ? malloc(room_for(environ)) : NULL;
    if (room)
        __atomic_store_n(&environ, amend(environ, room), __ATOMIC_RELEASE);
}

HF_WRAP(int, execve, const char *path, char *const argv[], char *const variables[])
{
    char **amended = AMENDED(variables);
    return REAL(execve)(path, argv, amended);
}

HF_WRAP(int, execvpe, const char *name, char *const argv[], char *const variables[])
{
    char **amended = AMENDED(variables);
    return REAL(execvpe)(name, argv, amended);
}

HF_WRAP(int, execv, const char *path, char *const argv[])
{
    return wrapped_execve(path, argv, environ);
}

HF_WRAP(int, execvp, const char *name, char *const argv[])
{
    return wrapped_execvpe(name, argv, environ);
}

HF_WRAP(int, posix_spawn, pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
        const posix_spawnattr_t *attributes, char *const argv[], char *const variables[])
{
    char **amended = AMENDED(variables);
    return REAL(posix_spawn)(child, path, actions, attributes, argv, amended);
}

HF_WRAP(int, posix_spawnp, pid_t *child, const char *name, const posix_spawn_file_actions_t *actions,
        const posix_spawnattr_t *attributes, char *const argv[], char *const variables[])
{
    char **amended = AMENDED(variables);
    return REAL(posix_spawnp)(child, name, actions, attributes, argv, amended);
}
