/* Declarations shared by the files that implement the tools interface (MPI_T). */
#pragma once

#include "libmpi/base/settings.h"
#include "libmpi/base/statistics.h"
#include "libmpi/tools/tools.h"

/* Stores an output argument unless its pointer is NULL, which MPI_T's query calls allow. */
#define HF_T_GIVE(result, value) \
    do {                         \
        if (result)              \
            *(result) = (value); \
    } while (0)

void hf_t_give_text(const char *text, char *buffer, int *room);

/* Sets `*info` to a new, empty info object, unless `info` is NULL. */
void hf_t_give_info(MPI_Info *info);

/* These check the arguments of an MPI_T call. They return MPI_T_ERR_NOT_INITIALIZED if MPI_T is not initialised, and
 * another error if `arguments_are_good` is false or `index` is out of range. */
int hf_t_check(bool arguments_are_good);
int hf_t_check_index(enum hf_t_list list, int index);

/* The first member of every MPI_T object. An MPI_T handle is the object's address, and is validated by looking it up in
 * a map of the live objects. */
struct hf_t_object {
    enum hf_t_kind { HF_T_CVAR, HF_T_PVAR, HF_T_SESSION, HF_T_REGISTRATION, HF_T_INSTANCE } kind;
    /* The last MPI_T_finalize calls this to free the object. It is NULL if other code frees the object, as a session
     * frees its pvar handles. */
    void (*abandon)(struct hf_t_object *object);
};

void *hf_t_object_new(size_t size, enum hf_t_kind kind, void (*abandon)(struct hf_t_object *object));
void hf_t_object_withdraw(struct hf_t_object *object);
void hf_t_object_free(struct hf_t_object *object);

/* Checks that `handle` is a live object of this `kind`, and stores the object's address in `*object`. Pass the address
 * of a pointer, such as a `struct session **`. */
int hf_t_object_find(const void *handle, enum hf_t_kind kind, void *object);

struct hf_pvar {
    const char *name;
    enum hf_topic topic;
    int class;
    /* The variable's value is `*total` or the result of `measure`, whichever is not NULL. For MPI_T_PVAR_CLASS_LEVEL
     * that is the current level, and for the other classes a total since the process started. Timers count
     * nanoseconds. */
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
