#include "libmpi/base/object.h"

struct hf_object *hf_predefined[HF_PREDEFINED_HANDLES];

void hf_object_predefine(struct hf_object *object, const void *handle)
{
    object->predefined = (int)(uintptr_t)handle;
    hf_predefined[object->predefined] = object;
}

void hf_object_destroy(struct hf_object *object)
{
    if (object->integer)
        hf_integer_handle_free(object->integer);
    hf_release(object->errhandler);
    object->kind = HF_KIND_NONE;
    object->destroy(object);
}
