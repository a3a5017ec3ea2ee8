/* Looks up MPI_T variables and events by index, name and category. There is one category for each subject in
 * `categories` below, and a root category that contains them all. */
#include <string.h>

#include "libmpi/core/info.h"
#include "libmpi/tools/common.h"

enum { ROOT = HF_TOPIC_COUNT, NO_CATEGORY = -1 };

static const struct {
    const char *name, *description;
} categories[] = {
    [HF_TOPIC_MESSAGES] = {"messages", "Messages, those of collectives included, and their queues"},
    [HF_TOPIC_WAITING] = {"waiting", "Spinning and sleeping"},
    [HF_TOPIC_COLLECTIVES] = {"collectives", "The choice of collective algorithms"},
    [HF_TOPIC_FILES] = {"files", "MPI-IO"},
    [HF_TOPIC_PROCESSES] = {"processes", "Connecting processes, their failures, and recovery"},
    [HF_TOPIC_TOOLS] = {"tools", "The tools interface itself"},
    [ROOT] = {"holdfast", "All of Holdfast's categories"},
};

struct entry {
    const char *name;
    int category;
};

static int length_of(enum hf_t_list list)
{
    const int lengths[] = {[HF_T_CVARS] = hf_setting_count,
                           [HF_T_PVARS] = hf_pvar_count,
                           [HF_T_EVENTS] = HF_INCIDENT_KINDS,
                           [HF_T_CATEGORIES] = HF_COUNT_OF(categories)};
    return lengths[list];
}

static struct entry entry_in(enum hf_t_list list, int index)
{
    switch (list) {
    case HF_T_CVARS:
        return (struct entry){hf_setting_table[index].name, hf_setting_table[index].topic};
    case HF_T_PVARS:
        return (struct entry){hf_pvars[index].name, hf_pvars[index].topic};
    case HF_T_EVENTS:
        return (struct entry){hf_event_types[index].name, HF_TOPIC_PROCESSES};
    default:
        return (struct entry){categories[index].name, index == ROOT ? NO_CATEGORY : ROOT};
    }
}

void hf_t_give_text(const char *text, char *buffer, int *room)
{
    if (room && !buffer)
        *room = 0;
    if (room)
        hf_give_string(text, room, buffer);
}

void hf_t_give_info(MPI_Info *info)
{
    HF_T_GIVE(info, hf_handle_of(hf_info_new(NULL), MPI_INFO_NULL));
}

int hf_t_check_index(enum hf_t_list list, int index)
{
    HF_TRY(hf_t_check(true));
    return index >= 0 && index < length_of(list) ? MPI_SUCCESS : MPI_T_ERR_INVALID_INDEX;
}

int hf_t_get_num(enum hf_t_list list, int *count)
{
    HF_TRY(hf_t_check(count));
    *count = length_of(list);
    return MPI_SUCCESS;
}

int hf_t_get_index(enum hf_t_list list, const char *name, int *index)
{
    HF_TRY(hf_t_check(name && index));
    for (int i = 0; i < length_of(list); i++) {
        if (!strcmp(name, entry_in(list, i).name)) {
            *index = i;
            return MPI_SUCCESS;
        }
    }
    return MPI_T_ERR_INVALID_NAME;
}

static int find_enumeration(MPI_T_enum handle, const struct hf_names **names)
{
    HF_TRY(hf_t_check(true));
    *names = (const struct hf_names *)handle;
    bool known = false;
    for (int i = 0; i < hf_setting_count; i++)
        known |= *names == hf_setting_table[i].range.choices;
    for (int i = 0; i < HF_INCIDENT_KINDS; i++)
        known |= *names == hf_event_types[i].element_names;
    return known && *names ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE;
}

int hf_t_enum_get_info(MPI_T_enum handle, int *count, char *name, int *name_room)
{
    const struct hf_names *names;
    HF_TRY(find_enumeration(handle, &names));
    HF_T_GIVE(count, names->count);
    hf_t_give_text(names->title, name, name_room);
    return MPI_SUCCESS;
}

int hf_t_enum_get_item(MPI_T_enum handle, int index, int *value, char *name, int *name_room)
{
    const struct hf_names *names;
    HF_TRY(find_enumeration(handle, &names));
    if (index < 0 || index >= names->count)
        return MPI_T_ERR_INVALID_INDEX;
    HF_T_GIVE(value, index);
    hf_t_give_text(names->names[index], name, name_room);
    return MPI_SUCCESS;
}

/* Returns how many entries of `list` are in `category`, and stores up to `room` of their indices. */
static int members(enum hf_t_list list, int category, int room, int *indices)
{
    int count = 0;
    for (int i = 0; i < length_of(list); i++) {
        if (entry_in(list, i).category != category)
            continue;
        if (count < room)
            indices[count] = i;
        count++;
    }
    return count;
}

int hf_t_category_get_info(int category, char *name, int *name_room, char *description, int *description_room,
                           int *cvars, int *pvars, int *subcategories)
{
    HF_TRY(hf_t_check_index(HF_T_CATEGORIES, category));
    hf_t_give_text(categories[category].name, name, name_room);
    hf_t_give_text(categories[category].description, description, description_room);
    HF_T_GIVE(cvars, members(HF_T_CVARS, category, 0, NULL));
    HF_T_GIVE(pvars, members(HF_T_PVARS, category, 0, NULL));
    HF_T_GIVE(subcategories, members(HF_T_CATEGORIES, category, 0, NULL));
    return MPI_SUCCESS;
}

int hf_t_category_get_num_events(int category, int *count)
{
    HF_TRY(hf_t_check_index(HF_T_CATEGORIES, category));
    HF_TRY(hf_t_check(count));
    *count = members(HF_T_EVENTS, category, 0, NULL);
    return MPI_SUCCESS;
}

int hf_t_category_list(enum hf_t_list list, int category, int room, int *indices)
{
    HF_TRY(hf_t_check_index(HF_T_CATEGORIES, category));
    HF_TRY(hf_t_check(room >= 0 && (indices || !room)));
    members(list, category, room, indices);
    return MPI_SUCCESS;
}

int hf_t_category_changed(int *update_number)
{
    HF_TRY(hf_t_check(update_number));
    *update_number = 0;
    return MPI_SUCCESS;
}
