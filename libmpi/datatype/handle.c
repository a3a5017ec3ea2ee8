/* What users do with a type once it is made: commit and free it. */
#include "libmpi/base/attribute.h"
#include "libmpi/datatype/calls.h"

struct hf_datatype *hf_type_give(struct hf_datatype *type)
{
    if (!hf_type_is_predefined(type)) {
        type->handles++;
        hf_retain(type);
    }
    return type;
}

int hf_type_commit(struct hf_datatype **type)
{
    /* Committing only sets a flag: all that packing needs was computed when the type was constructed. */
    (*type)->committed = true;
    return MPI_SUCCESS;
}

int hf_type_free(struct hf_datatype **type)
{
    if (!(*type)->handles)
        return hf_fail(MPI_ERR_TYPE, "datatype %s", hf_type_is_predefined(*type) ? "is predefined" : "has been freed");
    if ((*type)->handles == 1)
        HF_TRY(hf_attributes_delete(&(*type)->object));
    (*type)->handles--;
    hf_release(*type);
    *type = NULL;
    return MPI_SUCCESS;
}
