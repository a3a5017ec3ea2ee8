/* The header that every MPI object starts with. A handle is the object's address, or a small number if the object is
 * predefined. */
#pragma once

#include "libmpi/base/extensions.h"
#include "proto/base/util.h"

/* Marks a function that runs when the library is loaded. */
#define HF_AT_LOAD __attribute__((constructor))

/* The kinds of MPI object. Their values are unlikely to occur in memory by chance, so a stale or garbage handle is
 * seldom taken for a valid one. */
enum hf_kind {
    HF_KIND_NONE,
    HF_KIND_COMM = 0x48f0c001,
    HF_KIND_DATATYPE,
    HF_KIND_ERRHANDLER,
    HF_KIND_FILE,
    HF_KIND_GROUP,
    HF_KIND_INFO,
    HF_KIND_MESSAGE,
    HF_KIND_OP,
    HF_KIND_REQUEST,
    HF_KIND_SESSION,
    HF_KIND_WIN,
    HF_KIND_PENDING_COMM, /* a communicator still under construction, which only some local calls accept */
};

enum { HF_LOWEST_ADDRESS = 65536 };

struct hf_object {
    enum hf_kind kind;
    int references;
    int predefined; /* its predefined handle, or 0 */
    int integer;    /* its Fortran handle; 0 until first requested */
    void (*destroy)(struct hf_object *object);
    /* Only communicators, windows, files and sessions have an error handler. It is released with the object. */
    struct hf_errhandler *errhandler;
    struct hf_attribute *attributes;
};

extern struct hf_object *hf_predefined[HF_PREDEFINED_HANDLES] __attribute__((visibility("hidden")));

/* Initialises an object with one reference. `destroy` is called when the last reference is dropped, and must release
 * what the object holds and free it. */
static inline void hf_object_init(struct hf_object *object, enum hf_kind kind, void (*destroy)(struct hf_object *))
{
    *object = (struct hf_object){.kind = kind, .references = 1, .destroy = destroy};
}

/* Returns the object's kind for matching keyvals and error handlers. For those purposes, a communicator that is still
 * under construction counts as HF_KIND_COMM. */
static inline enum hf_kind hf_kind_of(const struct hf_object *object)
{
    return object->kind == HF_KIND_PENDING_COMM ? HF_KIND_COMM : object->kind;
}

/* Makes `handle`, a predefined handle such as MPI_COMM_WORLD, refer to `object`, which must be initialised. */
void hf_object_predefine(struct hf_object *object, const void *handle);

/* Returns the object behind `handle`, or NULL if `handle` is a null handle or is not a live handle of the given
 * `kind`. */
static inline void *hf_object_from(const void *handle, enum hf_kind kind)
{
    struct hf_object *object = (struct hf_object *)handle;
    if ((uintptr_t)handle < HF_PREDEFINED_HANDLES)
        object = hf_predefined[(uintptr_t)handle];
    else if (HF_UNLIKELY((uintptr_t)handle < HF_LOWEST_ADDRESS))
        return NULL;
    return object && object->kind == kind ? object : NULL;
}

static inline void *hf_handle_of(const void *any_object, void *null_handle)
{
    const struct hf_object *object = any_object;
    return !object ? null_handle : object->predefined ? (void *)(uintptr_t)object->predefined : (void *)object;
}

/* hf_retain adds a reference and hf_release drops one. Both ignore NULL. */
static inline void *hf_retain(const void *any_object)
{
    struct hf_object *object = (struct hf_object *)any_object;
    if (object)
        object->references++;
    return object;
}

void hf_object_destroy(struct hf_object *object);

static inline void hf_release(const void *any_object)
{
    struct hf_object *object = (struct hf_object *)any_object;
    if (object && !--object->references)
        hf_object_destroy(object);
}

/* Converts a handle to an integer, for Fortran and other languages. It takes the lock itself. */
int hf_handle_to_int(const void *handle);
void hf_integer_handle_free(int integer);
