/* MPI_T event types, the single event source, and reading an event instance. */
#include <string.h>

#include "libmpi/tools/common.h"

enum { SOURCE_COUNT = 1, TICKS_PER_SECOND = 1000 * 1000 * 1000 };

/* clang-format off */
#define ELEMENT(datatype, report, field) \
    {datatype, offsetof(struct report, field), sizeof((struct report *)NULL)->field}
/* clang-format on */

const struct hf_event_type hf_event_types[] = {
    [HF_INCIDENT_FAILURE] = {"process_failed",
                             HF_NAMES("process_failed", "world_rank", "process", "with_node"),
                             {ELEMENT(MPI_INT, hf_failure_report, world_rank),
                              ELEMENT(MPI_INT, hf_failure_report, process),
                              ELEMENT(MPI_INT, hf_failure_report, with_node)},
                             "This process has learned that another of the job failed"},
    [HF_INCIDENT_REVOKE] = {"revoked",
                            HF_NAMES("revoked", "context", "size"),
                            {ELEMENT(MPI_UNSIGNED_LONG_LONG, hf_revoke_report, context),
                             ELEMENT(MPI_INT, hf_revoke_report, size)},
                            "A communicator, window or file of this process was revoked, here or elsewhere"},
};

static int check_source(int index)
{
    HF_TRY(hf_t_check(true));
    return index >= 0 && index < SOURCE_COUNT ? MPI_SUCCESS : MPI_T_ERR_INVALID_INDEX;
}

int hf_t_source_get_num(int *count)
{
    HF_TRY(hf_t_check(count));
    *count = SOURCE_COUNT;
    return MPI_SUCCESS;
}

int hf_t_source_get_info(int index, char *name, int *name_room, char *description, int *description_room,
                         MPI_T_source_order *ordering, MPI_Count *ticks_per_second, MPI_Count *most_ticks,
                         MPI_Info *info)
{
    HF_TRY(check_source(index));
    hf_t_give_text("holdfast", name, name_room);
    hf_t_give_text("The library, timed by its node's monotonic clock", description, description_room);
    HF_T_GIVE(ordering, MPI_T_SOURCE_ORDERED);
    HF_T_GIVE(ticks_per_second, TICKS_PER_SECOND);
    HF_T_GIVE(most_ticks, INT64_MAX);
    hf_t_give_info(info);
    return MPI_SUCCESS;
}

int hf_t_source_get_timestamp(int index, MPI_Count *timestamp)
{
    HF_TRY(check_source(index));
    HF_TRY(hf_t_check(timestamp));
    *timestamp = (MPI_Count)hf_now_ns();
    return MPI_SUCCESS;
}

int hf_t_event_get_info(int index, char *name, int *name_room, int *verbosity, MPI_Datatype *datatypes,
                        MPI_Aint *displacements, int *element_room, MPI_T_enum *element_names, MPI_Info *info,
                        char *description, int *description_room, int *bind)
{
    HF_TRY(hf_t_check_index(HF_T_EVENTS, index));
    const struct hf_event_type *type = &hf_event_types[index];
    for (int i = 0; element_room && i < HF_MIN(*element_room, type->element_names->count); i++) {
        if (datatypes)
            datatypes[i] = type->elements[i].datatype;
        if (displacements)
            displacements[i] = (MPI_Aint)type->elements[i].offset;
    }
    HF_T_GIVE(element_room, type->element_names->count);
    HF_T_GIVE(element_names, (MPI_T_enum)type->element_names);
    hf_t_give_text(type->name, name, name_room);
    hf_t_give_text(type->description, description, description_room);
    HF_T_GIVE(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    HF_T_GIVE(bind, MPI_T_BIND_NO_OBJECT);
    hf_t_give_info(info);
    return MPI_SUCCESS;
}

static int find_instance(MPI_T_event_instance handle, const void *result, struct hf_event_instance **instance)
{
    HF_TRY(hf_t_object_find(handle, HF_T_INSTANCE, instance));
    return hf_t_check(result);
}

static void copy_element(const struct hf_incident *incident, const struct hf_event_element *element, void *to)
{
    memcpy(to, (const char *)&incident->failure + element->offset, element->size);
}

int hf_t_event_read(MPI_T_event_instance handle, int element, void *buffer)
{
    struct hf_event_instance *instance;
    HF_TRY(find_instance(handle, buffer, &instance));
    const struct hf_event_type *type = &hf_event_types[instance->incident.kind];
    if (element < 0 || element >= type->element_names->count)
        return MPI_T_ERR_INVALID_INDEX;
    copy_element(&instance->incident, &type->elements[element], buffer);
    return MPI_SUCCESS;
}

int hf_t_event_copy(MPI_T_event_instance handle, void *buffer)
{
    struct hf_event_instance *instance;
    HF_TRY(find_instance(handle, buffer, &instance));
    const struct hf_event_type *type = &hf_event_types[instance->incident.kind];
    for (int i = 0; i < type->element_names->count; i++)
        copy_element(&instance->incident, &type->elements[i], (char *)buffer + type->elements[i].offset);
    return MPI_SUCCESS;
}

int hf_t_event_get_timestamp(MPI_T_event_instance handle, MPI_Count *timestamp)
{
    struct hf_event_instance *instance;
    HF_TRY(find_instance(handle, timestamp, &instance));
    *timestamp = (MPI_Count)instance->time_ns;
    return MPI_SUCCESS;
}

int hf_t_event_get_source(MPI_T_event_instance handle, int *source)
{
    struct hf_event_instance *instance;
    HF_TRY(find_instance(handle, source, &instance));
    *source = 0;
    return MPI_SUCCESS;
}
