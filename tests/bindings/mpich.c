/* What only MPICH's ABI has. `make applications` also builds this with MPICH's own header. */
#include <stddef.h>
#include <string.h>

#include "tests/support/check.h"

#ifndef MPICH_VERSION
int MPIX_Isend_enqueue(const void *buffer, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
                       MPI_Request *request);
#endif

static void check_layout(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int major, minor, length;
    CHECK(sizeof(MPI_Comm) == sizeof(int) && MPI_COMM_WORLD == 0x44000000 && MPI_ANY_SOURCE == -2);
    CHECK(sizeof(MPI_Status) == 5 * sizeof(int) && offsetof(MPI_Status, MPI_SOURCE) == 2 * sizeof(int));
    CHECK_OK(MPI_Get_library_version(version, &length));
    CHECK(!strncmp(version, "Holdfast", 8));
    CHECK_OK(MPI_Abi_get_version(&major, &minor));
    CHECK(major == -1 && minor == -1);
    CHECK(!MPI_File_c2f(MPI_FILE_NULL) && MPI_File_f2c(0) == MPI_FILE_NULL);
}

static void check_statuses(void)
{
    MPI_Status status = {.MPI_ERROR = 12345};
    MPI_Count count;
    int flag;
    CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status));
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG && status.MPI_ERROR == 12345);
    CHECK_OK(MPI_Status_set_elements_x(&status, MPI_BYTE, (1LL << 40) + 3));
    CHECK_OK(MPI_Status_set_cancelled(&status, 1));
    CHECK_OK(MPI_Get_count_c(&status, MPI_BYTE, &count));
    CHECK_OK(MPI_Test_cancelled(&status, &flag));
    CHECK(count == (1LL << 40) + 3 && flag && status.MPI_ERROR == 12345);
}

/* More than fit in a wrapper's frame. */
static void check_many_requests(void)
{
    enum { MANY = 1000 };
    static MPI_Request requests[2 * MANY];
    static MPI_Status statuses[2 * MANY];
    static int sent[MANY], received[MANY];
    for (int i = 0; i < MANY; i++) {
        sent[i] = 3 * i;
        CHECK_OK(MPI_Irecv(&received[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &requests[i]));
        CHECK_OK(MPI_Isend(&sent[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[MANY + i]));
    }
    MPI_Request stale = requests[0];
    CHECK_OK(MPI_Waitall(2 * MANY, requests, statuses));
    for (int i = 0; i < MANY; i++)
        CHECK(received[i] == 3 * i && statuses[i].MPI_TAG == i && requests[MANY + i] == MPI_REQUEST_NULL);
    CHECK_EQUAL(MPI_Wait(&stale, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
}

/* These are constants of the standard ABI, and mean nothing here. */
static void check_wrong_values(void)
{
    int value = 0;
    CHECK_EQUAL(MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, -2, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_TAG);
    CHECK_EQUAL(MPI_Send(&value, 1, MPI_INT, -3, 0, MPI_COMM_WORLD), MPI_ERR_RANK);
    CHECK_EQUAL(MPI_Comm_size(0x101, &value), MPI_ERR_COMM);
    CHECK_EQUAL(MPI_Comm_size(MPI_INT, &value), MPI_ERR_COMM);
    CHECK_EQUAL(MPI_Bcast(&value, 1, MPI_INT, 99, MPI_COMM_WORLD), MPI_ERR_ROOT);
}

static void check_removed_calls(void)
{
    MPI_Datatype type;
    MPI_Aint lower, upper, extent, address;
    CHECK_OK(MPI_Type_struct(3, (int[]){1, 2, 1}, (MPI_Aint[]){-4, 0, 20}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB},
                             &type));
    CHECK_OK(MPI_Type_lb(type, &lower));
    CHECK_OK(MPI_Type_ub(type, &upper));
    CHECK_OK(MPI_Type_extent(type, &extent));
    CHECK(lower == -4 && upper == 20 && extent == 24);
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_Address(&type, &address));
    CHECK(address == (MPI_Aint)&type);
}

/* The orders and distributions among a type's integers have this ABI's values. */
static void check_array_contents(void)
{
    MPI_Datatype type, part;
    MPI_Count large[3];
    int integers[12];
    CHECK_OK(MPI_Type_create_darray(2, 1, 2, (int[]){4, 6}, (int[]){MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC},
                                    (int[]){MPI_DISTRIBUTE_DFLT_DARG, 3}, (int[]){1, 2}, MPI_ORDER_FORTRAN, MPI_INT,
                                    &type));
    CHECK_OK(MPI_Type_get_contents(type, 12, 0, 1, integers, NULL, &part));
    const int given[] = {2,
                         1,
                         2,
                         4,
                         6,
                         MPI_DISTRIBUTE_BLOCK,
                         MPI_DISTRIBUTE_CYCLIC,
                         MPI_DISTRIBUTE_DFLT_DARG,
                         3,
                         1,
                         2,
                         MPI_ORDER_FORTRAN};
    CHECK(!memcmp(integers, given, sizeof given) && part == MPI_INT);
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_Type_create_subarray_c(1, (MPI_Count[]){9}, (MPI_Count[]){4}, (MPI_Count[]){2}, MPI_ORDER_C, MPI_INT,
                                        &type));
    CHECK_OK(MPI_Type_get_contents_c(type, 2, 0, 3, 1, integers, NULL, large, &part));
    CHECK(integers[0] == 1 && integers[1] == MPI_ORDER_C && large[2] == 2 && part == MPI_INT);
    CHECK_OK(MPI_Type_free(&type));
}

/* Port names have less room in this ABI. */
static void check_names(void)
{
    char port[MPI_MAX_PORT_NAME], found[MPI_MAX_PORT_NAME], service[32];
    snprintf(service, sizeof service, "service %d", rank_in(MPI_COMM_WORLD));
    CHECK_OK(MPI_Open_port(MPI_INFO_NULL, port));
    CHECK_OK(MPI_Publish_name(service, MPI_INFO_NULL, port));
    CHECK_OK(MPI_Lookup_name(service, MPI_INFO_NULL, found));
    CHECK(!strcmp(found, port));
    CHECK_OK(MPI_Unpublish_name(service, MPI_INFO_NULL, port));
    CHECK_OK(MPI_Close_port(port));
}

static void add_doubled(void *in, void *inout, int *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_INT && *count == 1);
    *(int *)inout += 2 * *(int *)in;
}

static void add_doubled_large(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
    add_doubled(in, inout, &(int){(int)*count}, type);
}

static void check_reductions(void)
{
    MPI_Op op;
    int value = 1;
    CHECK_OK(MPI_Op_create(add_doubled, 0, &op));
    CHECK_OK(MPI_Reduce_local(&(int){5}, &value, 1, MPI_INT, op));
    CHECK_OK(MPI_Op_free(&op));
    CHECK_OK(MPI_Op_create_c(add_doubled_large, 0, &op));
    CHECK_OK(MPI_Reduce_local(&(int){3}, &value, 1, MPI_INT, op));
    CHECK_OK(MPI_Op_free(&op));
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK(op == MPI_OP_NULL && value == 17 * size_of(MPI_COMM_WORLD));
}

static void check_tools(void)
{
    int provided, verbosity, binding, scope;
    CHECK_EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_OK(MPI_T_init_thread(MPI_THREAD_FUNNELED, &provided));
    CHECK_OK(MPI_T_cvar_get_info(0, NULL, NULL, &verbosity, NULL, NULL, NULL, NULL, &binding, &scope));
    CHECK(provided >= MPI_THREAD_FUNNELED && provided <= MPI_THREAD_MULTIPLE && binding == MPI_T_BIND_NO_OBJECT);
    CHECK(verbosity >= MPI_T_VERBOSITY_USER_BASIC && scope >= MPI_T_SCOPE_CONSTANT);
    CHECK_OK(MPI_T_finalize());
}

/* The standard ABI uses each of these numbers for a constant. */
static void check_values_that_collide(void)
{
    int cells[76], packed[76], integers[8], size = 76, cyclic = MPI_DISTRIBUTE_CYCLIC, processes = 2;
    for (int i = 0; i < size; i++)
        cells[i] = i;
    for (int block = 16; block <= 20; block++) {
        MPI_Datatype type, old;
        int position = 0;
        CHECK_OK(MPI_Type_create_darray(2, 1, 1, &size, &cyclic, &block, &processes, MPI_ORDER_C, MPI_INT, &type));
        CHECK_OK(MPI_Type_commit(&type));
        CHECK_OK(MPI_Pack(cells, 1, type, packed, sizeof packed, &position, MPI_COMM_SELF));
        CHECK(packed[0] == block && packed[1] == block + 1 && packed[block] == 3 * block);
        CHECK_OK(MPI_Type_get_contents(type, 8, 0, 1, integers, NULL, &old));
        CHECK_EQUAL(integers[5], block);
        CHECK_OK(MPI_Type_free(&type));
    }
    MPI_Aint address;
    CHECK_OK(MPI_Get_address(MPI_IN_PLACE, &address));
    CHECK(address == (MPI_Aint)MPI_IN_PLACE);
}

static void check_half_precision(void)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Datatype copy, old;
    CHECK_OK(MPI_Type_get_name(MPIX_C_FLOAT16, name, &length));
    CHECK(!strcmp(name, "MPIX_C_FLOAT16"));
    CHECK_OK(MPI_Type_dup(MPIX_C_FLOAT16, &copy));
    CHECK_OK(MPI_Type_get_contents(copy, 0, 0, 1, NULL, NULL, &old));
    CHECK(old == MPIX_C_FLOAT16);
    CHECK_OK(MPI_Type_free(&copy));
}

static void check_partitions_have_wide_counts(void)
{
    MPI_Request request;
    CHECK_OK(
        MPI_Precv_init(&request, 1, 1ll << 31, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF, MPI_INFO_NULL, &request));
    CHECK_OK(MPI_Request_free(&request));
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Request request;
    CHECK_OK(MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided));
    CHECK_EQUAL(provided, MPI_THREAD_MULTIPLE);
    /* With an argument, the error is fatal. */
    if (argc < 2)
        return_errors();
    CHECK_EQUAL(MPIX_Isend_enqueue(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &request), MPI_ERR_UNSUPPORTED_OPERATION);
    check_layout();
    check_statuses();
    check_many_requests();
    check_wrong_values();
    check_removed_calls();
    check_array_contents();
    check_values_that_collide();
    check_half_precision();
    check_partitions_have_wide_counts();
    check_names();
    check_reductions();
    check_tools();
    return finish();
}
