/* What only Open MPI's ABI has. `make applications` also builds this with Open MPI's own header. */
#include <string.h>

#include "tests/support/check.h"

/* Open MPI's own header has these, but ours for its ABI does not. */
#ifdef HOLDFAST_OPENMPI_ABI
enum { OMPI_COMM_TYPE_HOST = 9, OMPI_COMM_TYPE_CLUSTER = 11 };
#endif

static void check_fortran_handles(void)
{
    CHECK(MPI_Comm_c2f(MPI_COMM_WORLD) == 0 && MPI_Comm_f2c(1) == MPI_COMM_SELF && MPI_Comm_f2c(2) == MPI_COMM_NULL);
    CHECK(MPI_Type_f2c(1) == MPI_BYTE && MPI_Op_f2c(1) == MPI_MAX && MPI_File_f2c(0) == MPI_FILE_NULL);
    CHECK(!MPI_Comm_f2c(3) && !MPI_Comm_f2c(-1) && !MPI_Type_f2c(1000));
    MPI_Comm copy;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(copy)) == copy);
    CHECK_OK(MPI_Comm_free(&copy));
    CHECK(copy == MPI_COMM_NULL);
}

static void check_strings_fit(void)
{
    struct {
        char text[MPI_MAX_ERROR_STRING], after;
    } room = {.after = 'x'};
    char long_text[400] = {0};
    int error_class, length;
    memset(long_text, 'e', sizeof long_text - 1);
    CHECK_OK(MPI_Add_error_class(&error_class));
    CHECK_EQUAL(error_class, MPI_ERR_LASTCODE + 1);
    CHECK_OK(MPI_Add_error_string(error_class, long_text));
    CHECK_OK(MPI_Error_string(error_class, room.text, &length));
    CHECK(length == MPI_MAX_ERROR_STRING - 1 && strlen(room.text) == (size_t)length && room.after == 'x');
    CHECK_OK(MPI_Comm_set_name(MPI_COMM_SELF, long_text));
    CHECK_OK(MPI_Comm_get_name(MPI_COMM_SELF, room.text, &length));
    CHECK_EQUAL(length, MPI_MAX_OBJECT_NAME - 1);
}

static int size_of_split(int type)
{
    MPI_Comm part;
    CHECK_OK(MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, MPI_INFO_NULL, &part));
    int size = size_of(part);
    CHECK_OK(MPI_Comm_free(&part));
    return size;
}

static void check_attributes(void)
{
    int keyval, found, *value, *bound;
    MPI_Comm copy;
    CHECK_OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &found));
    CHECK(found && *bound >= 32767);
    CHECK_OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL));
    CHECK_OK(MPI_Comm_set_attr(MPI_COMM_SELF, keyval, bound));
    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &copy));
    CHECK_OK(MPI_Comm_get_attr(copy, keyval, &value, &found));
    CHECK(found && value == bound);
    CHECK_OK(MPI_Comm_free(&copy));
    CHECK_OK(MPI_Comm_free_keyval(&keyval));
    CHECK_EQUAL(keyval, MPI_KEYVAL_INVALID);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int version, subversion;
    CHECK(!MPI_Get_version(&version, &subversion) && version == 4 && subversion == 0);
    check_fortran_handles();
    check_strings_fit();
    check_attributes();
    CHECK_EQUAL(size_of_split(OMPI_COMM_TYPE_HOST), 1);
    CHECK_EQUAL(size_of_split(OMPI_COMM_TYPE_CLUSTER), 2);
    return finish();
}
