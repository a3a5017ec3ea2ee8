/* What the parts of the tools interface share. */
#pragma once

#include "libmpi/base/settings.h"
#include "libmpi/base/statistics.h"
#include "libmpi/tools/tools.h"

/* A tool may pass NULL for any result of a call that describes something. */
#define HF_T_GIVE(result, value) \
    do {                         \
        if (result)              \
            *(result) = (value); \
    } while (0)

void hf_t_give_text(const char *text, char *buffer, int *room);

/* A new, empty info object. */
void hf_t_give_info(MPI_Info *info);

/* Each returns the error for a call that cannot go on: first of all, because the interface is not initialised. */
int hf_t_check(bool arguments_are_good);
int hf_t_check_index(enum hf_t_list list, int index);

/* A handle is the address of a heap block that starts with this. Live ones are in a map, so a stale one is refused. */
struct hf_t_object {
    enum hf_t_kind { HF_T_CVAR, HF_T_PVAR, HF_T_SESSION, HF_T_REGISTRATION, HF_T_INSTANCE } kind;
    /* Called by the last MPI_T_finalize. NULL if the object is freed along with another. */
    void (*abandon)(struct hf_t_object *object);
};

void *hf_t_object_new(size_t size, enum hf_t_kind kind, void (*abandon)(struct hf_t_object *object));
void hf_t_object_withdraw(struct hf_t_object *object);
void hf_t_object_free(struct hf_t_object *object);

/* `object` is the address of a pointer to the handle's type. */
int hf_t_object_find(const void *handle, enum hf_t_kind kind, void *object);

struct hf_pvar {
    const char *name;
    enum hf_topic topic;
    int class;
    /* One of these gives the level, or the total since the process started. Timers count nanoseconds. */
    const uint64_t *total;
    uint64_t (*measure)(void);
    const char *description;
};

extern const struct hf_pvar hf_pvars[] __attribute__((visibility("hidden")));
extern const int hf_pvar_count __attribute__((visibility("hidden")));

enum { HF_MOST_EVENT_ELEMENTS = 3 };

struct hf_event_type {
    const char *name;
    const struct hf_names *element_names;
    struct hf_event_element {
        MPI_Datatype datatype;
        size_t offset, size;
    } elements[HF_MOST_EVENT_ELEMENTS];
    const char *description;
};

extern const struct hf_event_type hf_event_types[HF_INCIDENT_KINDS] __attribute__((visibility("hidden")));

struct hf_event_instance {
    struct hf_t_object object;
    struct hf_incident incident;
    uint64_t time_ns;
};
