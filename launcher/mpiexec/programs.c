#include "launcher/mpiexec/programs.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/mpiexec/abi.h"
#include "launcher/mpiexec/slurm.h"
#include "proto/base/installed.h"
#include "proto/layout/control_block.h"
#include "proto/loop/agent.h"
#include "proto/wire/message.h"

struct hf_program *hf_program_add(struct hf_options *options)
{
    size_t count = options->spec.n_apps;
    Hf__App *app = hf_duplicate(HF_MESSAGE(App, app, ), sizeof *app);
    *HF_APPEND(options->spec.apps, options->spec.n_apps) = app;
    *HF_APPEND(options->programs, count) = (struct hf_program){.app = app};
    return hf_current_program(options);
}

struct hf_program *hf_current_program(struct hf_options *options)
{
    return &options->programs[options->spec.n_apps - 1];
}

void hf_set_directory(struct hf_options *options, const char *option, const char *value)
{
    if (!*value)
        hf_usage_error("%s needs a directory", option);
    hf_current_program(options)->directory = value;
}

void hf_set_search_path(struct hf_options *options, HF_UNUSED const char *option, const char *value)
{
    hf_current_program(options)->search_path = value;
}

uint32_t hf_soft_count(const char *counts, uint32_t most)
{
    long long best = 0;
    for (const char *at = counts;; at++) {
        int first, last, step = 1, length = 0;
        int given = sscanf(at, "%9d%n:%9d%n:%9d%n", &first, &length, &last, &length, &step, &length);
        at += length;
        last = given < 2 ? first : last;
        if (given < 1 || (*at && *at != ',') || !step || (last != first && (last > first) != (step > 0)))
            hf_usage_error("-soft takes counts such as 2:10:2,7, not '%s'", counts);
        long long stride = llabs(step), lowest = step > 0 ? first : first - (first - last) / stride * stride;
        long long highest = HF_MIN((long long)HF_MAX(first, last), (long long)most);
        if (highest >= lowest)
            best = HF_MAX(best, lowest + (highest - lowest) / stride * stride);
        if (!*at)
            return (uint32_t)best;
    }
}

void hf_set_soft_counts(struct hf_options *options, HF_UNUSED const char *option, const char *value)
{
    hf_current_program(options)->soft_counts = value;
}

static void add_setting(struct hf_environment *environment, const char *option, const char *setting)
{
    if (*setting == '=')
        hf_usage_error("%s needs a variable's name", option);
    *HF_APPEND(environment->settings, environment->count) = hf_format("%s", setting);
}

void hf_set_variable(struct hf_options *options, const char *option, const char *value)
{
    add_setting(&hf_current_program(options)->environment, option, value);
}

void hf_set_common_variable(struct hf_options *options, const char *option, const char *value)
{
    add_setting(&options->common_environment, option, value);
}

void hf_export_variable(struct hf_options *options, const char *option, const char *value)
{
    const char *current = getenv(value);
    char *setting = current ? hf_format("%s=%s", value, current) : hf_format("%s", *value ? value : "=");
    if (strchr(setting, '='))
        (options->spec.n_apps == 1 ? hf_set_common_variable : hf_set_variable)(options, option, setting);
    free(setting);
}

static void inherit_only(struct hf_environment *environment, const char *names)
{
    char *before = environment->inherited;
    environment->inherited = hf_format("%s%s,", before ? before : ",", names ? names : "");
    free(before);
}

void hf_inherit_only(struct hf_options *options, HF_UNUSED const char *option, const char *value)
{
    inherit_only(&hf_current_program(options)->environment, value);
}

void hf_inherit_all(struct hf_options *options, HF_UNUSED const char *option, HF_UNUSED const char *value)
{
    hf_current_program(options)->environment.inherits_all = true;
}

void hf_inherit_only_in_common(struct hf_options *options, HF_UNUSED const char *option, const char *value)
{
    inherit_only(&options->common_environment, value);
}

static void apply_setting(Hf__App *app, char *setting)
{
    size_t length = strcspn(setting, "=") + 1, at = 0;
    while (at < app->n_environment && strncmp(app->environment[at], setting, length))
        at++;
    *(at < app->n_environment ? &app->environment[at] : HF_APPEND(app->environment, app->n_environment)) = setting;
}

static void fill_environment(const struct hf_options *options, const struct hf_program *program)
{
    Hf__App *app = program->app;
    const struct hf_environment *own = &program->environment, *common = &options->common_environment;
    const char *inherited = own->inherited || own->inherits_all ? own->inherited : common->inherited;
    for (char **variable = environ; *variable; variable++) {
        char *name = inherited ? hf_format(",%.*s,", (int)strcspn(*variable, "="), *variable) : NULL;
        if (!name || strstr(inherited, name))
            *HF_APPEND(app->environment, app->n_environment) = *variable;
        free(name);
    }
    if (options->initial_errhandler)
        apply_setting(app, hf_format(HF_ERRHANDLER_VARIABLE "=%s", options->initial_errhandler));
    if (program->directory && !inherited)
        apply_setting(app, hf_format("PWD=%s", app->directory));
    for (size_t i = 0; i < common->count; i++)
        apply_setting(app, common->settings[i]);
    for (size_t i = 0; i < own->count; i++)
        apply_setting(app, own->settings[i]);
    hf_slurm_mark_local_variables(app);
}

/* Returns `path` made absolute against `here`, and frees `path`. */
static char *absolute(const char *here, char *path)
{
    char *whole = *path == '/' ? hf_format("%s", path) : hf_format("%s/%s", here, path);
    free(path);
    return whole;
}

static bool is_program(const char *path)
{
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

/* If `path` is an executable file, makes it the app's argv[0] and returns true. Otherwise frees `path`. */
static bool try_program(Hf__App *app, char *path)
{
    bool found = is_program(path);
    if (found)
        app->argv[0] = path;
    else
        free(path);
    return found;
}

static void find_program(const struct hf_program *program, const char *here)
{
    Hf__App *app = program->app;
    const char *name = app->argv[0];
    for (const char *at = program->search_path; at && *at && *name != '/'; at += strcspn(at, ":"), at += *at == ':')
        if (try_program(app, absolute(here, hf_format("%.*s/%s", (int)strcspn(at, ":"), at, name))))
            return;
    /* Look for a relative path such as ./prog first in -wdir and then in mpiexec's own directory, since other launchers
     * differ in which of the two they use. */
    if (program->directory && *name != '/' && strchr(name, '/')) {
        char *there = hf_format("%s/%s", app->directory, name);
        if (!is_program(there))
            try_program(app, hf_format("%s/%s", here, name));
        free(there);
    }
}

static void run_through_pmix(Hf__App *app)
{
    char **argv = hf_allocate((app->n_argv + 1) * sizeof *argv);
    argv[0] = hf_program_beside("holdfast-pmix");
    memcpy(argv + 1, app->argv, app->n_argv++ * sizeof *argv);
    app->argv = argv;
}

void hf_programs_complete(struct hf_options *options)
{
    char *here = get_current_dir_name();
    if (!here)
        hf_usage_error("cannot tell the current directory: %s", strerror(errno));
    for (struct hf_program *program = options->programs; program < options->programs + options->spec.n_apps;
         program++) {
        program->app->directory = absolute(here, hf_format("%s", program->directory ? program->directory : here));
        fill_environment(options, program);
        find_program(program, here);
        if (options->pmix && !*options->spec.name)
            options->spec.name = basename(program->app->argv[0]);
        if (options->pmix)
            run_through_pmix(program->app);
    }
    free(here);
}

bool hf_programs_exist_here(const Hf__JobSpec *spec)
{
    bool exist = true;
    for (size_t i = 0; exist && i < spec->n_apps; i++) {
        char *path = hf_program_locate(spec->apps[i]);
        exist = path && !access(spec->apps[i]->directory, X_OK);
        free(path);
    }
    return exist;
}
