#include "launcher/mpiexec/abi.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/audit/libraries.h"
#include "proto/base/installed.h"
#include "proto/loop/agent.h"

enum { HEAD_BYTES = 64 * HF_KIB };

/* The first bytes of an executable. They hold the names of the libraries that it needs, and its run path. */
struct head {
    size_t size;
    char bytes[HEAD_BYTES + 1];
};

void hf_set_abi(struct hf_options *options, const char *option, const char *value)
{
    static const char *const names[] = {"mpich", "openmpi", "standard", "none"};
    options->abi = names[hf_parse_choice(option, value, "mpich|openmpi|standard|none")];
}

static char **variable_of(const Hf__App *app, const char *name)
{
    size_t length = strcspn(name, "=");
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

char *hf_program_locate(const Hf__App *app)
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

static void remove_variable(Hf__App *app, const char *name)
{
    for (char **variable; (variable = variable_of(app, name));)
        *variable = app->environment[--app->n_environment];
}

static void read_head(const Hf__App *app, struct head *head)
{
    char *program = hf_program_locate(app);
    /* Without O_NONBLOCK, open would block if the program's path named a FIFO. */
    int fd = program ? open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    ssize_t got = fd < 0 ? 0 : read(fd, head->bytes, HEAD_BYTES);
    head->size = got > 0 ? (size_t)got : 0;
    head->bytes[head->size] = '\0';
    if (fd >= 0)
        close(fd);
    free(program);
}

/* Returns the first NUL-terminated string in `head` that begins with `start`, or NULL. */
static const char *find_string(const struct head *head, const char *start)
{
    const char *end = head->bytes + head->size, *at = head->bytes;
    while (at && at < end && (at = memmem(at + 1, (size_t)(end - at - 1), start, strlen(start))) && at[-1])
        continue;
    return at == end ? NULL : at;
}

/* Whether the program is sure to load Holdfast's MPI library without help from LD_AUDIT. That holds if the executable
 * names the library and has Holdfast's `folder` as its run path, as after Holdfast's mpicc, and if neither
 * LD_LIBRARY_PATH nor LD_PRELOAD is set. */
static bool is_sure_to_get_ours(const Hf__App *app, const struct head *head, const char *folder)
{
    const char *search_path = find_string(head, folder);
    return search_path && !search_path[strlen(folder)] && find_string(head, HF_STANDARD_LIBRARY) &&
           !variable_of(app, "LD_LIBRARY_PATH") && !variable_of(app, "LD_PRELOAD");
}

static void audit(Hf__App *app, const char *folder)
{
    static const char *const inherited[] = {HF_LAUNCHER_VARIABLES};
    char *library = hf_format("%s/" HF_AUDIT_LIBRARY, folder);
    /* A path with a colon cannot go in LD_AUDIT, which is split at colons and has no quoting. */
    if (!strchr(folder, ':') && !access(library, R_OK))
        add_to_list(app, "LD_AUDIT", library, false);
    free(library);
    /* With an audit library loaded, glibc's __libc_freeres makes invalid frees, so tell Valgrind not to call it. */
    char **valgrind = variable_of(app, "VALGRIND_OPTS");
    char *setting = hf_format("VALGRIND_OPTS=--run-libc-freeres=no %s", valgrind ? strchr(*valgrind, '=') + 1 : "");
    *(valgrind ? valgrind : HF_APPEND(app->environment, app->n_environment)) = setting;
    /* If another launcher started mpiexec, the ranks must not inherit its variables, such as PMIX_RANK. They would make
     * the ranks join that launcher's job. */
    for (size_t i = 0; i < HF_COUNT_OF(inherited); i++)
        remove_variable(app, inherited[i]);
}

/* Removes Holdfast's audit library from the end of the program's LD_AUDIT. The entry is there if this mpiexec was run
 * by a rank of another job, and so inherited what that job's mpiexec had set. */
static void end_outer_audit(Hf__App *app)
{
    char **variable = variable_of(app, "LD_AUDIT");
    if (!variable || strcmp(basename(*variable), HF_AUDIT_LIBRARY))
        return;
    const char *last = strrchr(*variable, ':');
    if (last)
        *variable = hf_format("%.*s", (int)(last - *variable), *variable);
    else
        remove_variable(app, "LD_AUDIT");
}

/* Makes Open MPI 4 use Holdfast's PMIx server. By default it ignores any server but its own, and runs each rank as a
 * singleton. */
static void let_open_mpi_join(Hf__App *app)
{
    if (!variable_of(app, "OMPI_MCA_ess") && !variable_of(app, "OMPI_MCA_schizo")) {
        add_to_list(app, "OMPI_MCA_ess", "pmi", false);
        add_to_list(app, "OMPI_MCA_schizo", "^orte", false);
    }
}

void hf_abi_apply(const struct hf_options *options)
{
    char *beside = hf_program_beside("../lib"), *folder = realpath(beside, NULL);
    bool is_named = options->abi && strcmp(options->abi, "none");
    if (is_named && !folder)
        hf_usage_error("--abi needs Holdfast's libraries, and there is no %s", beside);
    if (is_named && strchr(folder, ':'))
        hf_usage_error("--abi cannot use Holdfast's libraries, because their folder's name has a colon: %s", folder);
    for (size_t i = 0; folder && i < options->spec.n_apps; i++) {
        static struct head head;
        Hf__App *app = options->spec.apps[i];
        read_head(app, &head);
        end_outer_audit(app);
        remove_variable(app, HF_ABI_VARIABLE);
        if (is_named)
            *HF_APPEND(app->environment, app->n_environment) = hf_format(HF_ABI_VARIABLE "%s", options->abi);
        else if (options->pmix)
            let_open_mpi_join(app);
        if (is_named || (!options->abi && !options->pmix && !is_sure_to_get_ours(app, &head, folder)))
            audit(app, folder);
    }
    free(folder);
    free(beside);
}

void hf_abi_prepare_for_snapshots(Hf__App *app)
{
    static struct head head;
    read_head(app, &head);
    /* AddressSanitizer refuses to run unless it is loaded before what is preloaded for snapshots. */
    const char *sanitizer = find_string(&head, "libasan.so");
    if (sanitizer)
        add_to_list(app, "LD_PRELOAD", sanitizer, true);
}
