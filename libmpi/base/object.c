#include "libmpi/base/object.h"

#include "libmpi/base/lock.h"
#include "proto/base/map.h"

struct hf_object *hf_predefined[HF_PREDEFINED_HANDLES];

static struct hf_map by_integer;
static int last_integer = HF_FIRST_INTEGER - 1;

void hf_object_predefine(struct hf_object *object, const void *handle)
{
    object->predefined = (int)(uintptr_t)handle;
    hf_predefined[object->predefined] = object;
}

void hf_object_destroy(struct hf_object *object)
{
    if (object->integer)
        hf_map_remove(&by_integer, (uint64_t)object->integer);
    hf_release(object->errhandler);
    object->kind = HF_KIND_NONE;
    object->destroy(object);
}

int hf_handle_to_int(const void *handle)
{
    if ((uintptr_t)handle < HF_LOWEST_ADDRESS)
        return (int)(uintptr_t)handle;
    struct hf_object *object = (struct hf_object *)handle;
    hf_lock();
    if (!object->integer) {
        do
            last_integer = last_integer == HF_LAST_INTEGER ? HF_FIRST_INTEGER : last_integer + 1;
        while (hf_map_get(&by_integer, (uint64_t)last_integer));
        object->integer = last_integer;
        hf_map_put(&by_integer, (uint64_t)last_integer, object);
    }
    hf_unlock();
    return object->integer;
}

void *hf_handle_from_int(int integer)
{
    if (integer >= 0 && integer < HF_FIRST_INTEGER)
        return (void *)(uintptr_t)integer;
    hf_lock();
    void *object = hf_map_get(&by_integer, (uint64_t)integer);
    hf_unlock();
    return object;
}
