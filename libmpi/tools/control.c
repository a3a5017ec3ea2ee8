/* The MPI_T control variables. Each is one of the library's settings, and is named like its environment variable. */
#include <stdlib.h>
#include <string.h>

#include "libmpi/tools/common.h"

struct cvar {
    struct hf_t_object object;
    const struct hf_setting *setting;
};

int hf_t_cvar_get_info(int index, char *name, int *name_room, int *verbosity, MPI_Datatype *datatype,
                       MPI_T_enum *choices, char *description, int *description_room, int *bind, int *scope)
{
    HF_TRY(hf_t_check_index(HF_T_CVARS, index));
    const struct hf_setting *setting = &hf_setting_table[index];
    char *range = hf_setting_range_text(setting), *text = hf_format("%s. Takes %s.", setting->description, range);
    hf_t_give_text(setting->name, name, name_room);
    hf_t_give_text(text, description, description_room);
    free(range);
    free(text);
    HF_T_GIVE(verbosity, MPI_T_VERBOSITY_TUNER_BASIC);
    HF_T_GIVE(datatype, MPI_INT);
    HF_T_GIVE(choices, (MPI_T_enum)setting->range.choices);
    HF_T_GIVE(bind, MPI_T_BIND_NO_OBJECT);
    HF_T_GIVE(scope, setting->scope);
    return MPI_SUCCESS;
}

int hf_t_cvar_handle_alloc(int index, MPI_T_cvar_handle *handle, int *count)
{
    HF_TRY(hf_t_check_index(HF_T_CVARS, index));
    HF_TRY(hf_t_check(handle));
    struct cvar *cvar = hf_t_object_new(sizeof *cvar, HF_T_CVAR, hf_t_object_free);
    cvar->setting = &hf_setting_table[index];
    *handle = (MPI_T_cvar_handle)cvar;
    HF_T_GIVE(count, 1);
    return MPI_SUCCESS;
}

int hf_t_cvar_handle_free(MPI_T_cvar_handle *handle)
{
    struct cvar *cvar;
    HF_TRY(hf_t_check(handle));
    HF_TRY(hf_t_object_find(*handle, HF_T_CVAR, &cvar));
    hf_t_object_free(&cvar->object);
    *handle = MPI_T_CVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

int hf_t_cvar_read(MPI_T_cvar_handle handle, void *value)
{
    struct cvar *cvar;
    HF_TRY(hf_t_object_find(handle, HF_T_CVAR, &cvar));
    HF_TRY(hf_t_check(value));
    memcpy(value, cvar->setting->value, sizeof(int));
    return MPI_SUCCESS;
}

int hf_t_cvar_write(MPI_T_cvar_handle handle, const void *value)
{
    struct cvar *cvar;
    int wanted;
    HF_TRY(hf_t_object_find(handle, HF_T_CVAR, &cvar));
    HF_TRY(hf_t_check(value));
    const struct hf_setting *setting = cvar->setting;
    if (setting->scope == MPI_T_SCOPE_READONLY)
        return MPI_T_ERR_CVAR_SET_NEVER;
    memcpy(&wanted, value, sizeof wanted);
    HF_TRY(hf_t_check(wanted >= setting->range.least && wanted <= setting->range.most));
    *setting->value = wanted;
    hf_settings.changes++;
    return MPI_SUCCESS;
}
