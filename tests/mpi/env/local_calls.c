/* Info objects, memory, the ABI queries, handles as integers, and the profiling interface. */
// RUN: -n 1
#include "tests/mpi/comm/common.h"

static int barriers_seen, profiling_level;

int MPI_Barrier(MPI_Comm comm)
{
    barriers_seen++;
    return PMPI_Barrier(comm);
}

int MPI_Pcontrol(const int level, ...)
{
    profiling_level = level;
    return PMPI_Pcontrol(level);
}

static void test_profiling(void)
{
    MPI_Comm copy;
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_OK(PMPI_Barrier(MPI_COMM_WORLD));
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
    CHECK_OK(MPI_Comm_free(&copy));
    CHECK_OK(MPI_Pcontrol(2, "more"));
    CHECK(barriers_seen == 1 && profiling_level == 2);
}

static void test_info(void)
{
    MPI_Info info = info_with("b", "1"), copy;
    char text[MPI_MAX_INFO_VAL + 2] = {0};
    int count, room = 3, found;
    CHECK_OK(MPI_Info_set(info, "a", "2"));
    CHECK_OK(MPI_Info_set(info, "A", ""));
    CHECK_OK(MPI_Info_set(info, "b", "longer"));
    CHECK_OK(MPI_Info_dup(info, &copy));
    CHECK_OK(MPI_Info_delete(info, "a"));
    CHECK_EQUAL(MPI_Info_delete(info, "a"), MPI_ERR_INFO_NOKEY);
    CHECK_OK(MPI_Info_get_nkeys(copy, &count));
    CHECK_EQUAL(count, 3);
    CHECK_OK(MPI_Info_get_nthkey(info, 1, text));
    CHECK(!strcmp(text, "A"));
    CHECK_EQUAL(MPI_Info_get_nthkey(info, 2, text), MPI_ERR_ARG);

    CHECK_OK(MPI_Info_get_string(info, "a", &room, text, &found));
    CHECK(!found && room == 3);
    CHECK_OK(MPI_Info_get_string(info, "b", &room, text, &found));
    CHECK(found && room == 7 && !strcmp(text, "lo"));
    CHECK_OK(MPI_Info_get(info, "b", 3, text, &found));
    CHECK(found && !strcmp(text, "lon"));
    CHECK_OK(MPI_Info_get_valuelen(info, "b", &count, &found));
    CHECK(found && count == 6);

    memset(text, 'x', sizeof text - 1);
    CHECK_EQUAL(MPI_Info_set(info, text, "1"), MPI_ERR_INFO_KEY);
    CHECK_EQUAL(MPI_Info_set(info, "", "1"), MPI_ERR_INFO_KEY);
    CHECK_EQUAL(MPI_Info_set(info, "b", text), MPI_ERR_INFO_VALUE);
    CHECK(!strcmp(value_in(info, "b"), "longer"));
    CHECK_OK(MPI_Info_set(info, "b", text + 1));
    CHECK_EQUAL(MPI_Info_free(&(MPI_Info){MPI_INFO_ENV}), MPI_ERR_INFO);
    CHECK_OK(MPI_Info_free(&copy));
    CHECK_OK(MPI_Info_free(&info));
}

static void test_memory(void)
{
    char *memory;
    MPI_Info info = info_with("mpi_minimum_memory_alignment", "8192");
    CHECK_OK(MPI_Alloc_mem(100, info, &memory));
    CHECK_EQUAL((uintptr_t)memory % 8192, 0);
    memset(memory, 1, 100);
    CHECK_OK(MPI_Free_mem(memory));
    CHECK_OK(MPI_Alloc_mem(0, MPI_INFO_NULL, &memory));
    CHECK_OK(MPI_Free_mem(memory));
    CHECK_EQUAL(MPI_Alloc_mem(-1, info, &memory), MPI_ERR_SIZE);
#ifndef __SANITIZE_ADDRESS__ /* which takes such a request for a bug */
    CHECK_EQUAL(MPI_Alloc_mem(INTPTR_MAX, info, &memory), MPI_ERR_NO_MEM);
#endif
    CHECK_OK(MPI_Info_free(&info));
}

static void test_abi_queries(void)
{
    MPI_Info info;
    CHECK_OK(MPI_Abi_get_info(&info));
    CHECK_EQUAL(strtol(value_in(info, "mpi_aint_size"), NULL, 10), sizeof(MPI_Aint));
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Abi_get_fortran_info(&info));
    CHECK(info == MPI_INFO_NULL);
    info = info_with("mpi_integer_size", "8");
    CHECK_EQUAL(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    CHECK_OK(MPI_Info_set(info, "mpi_integer_size", "4"));
    CHECK_OK(MPI_Abi_set_fortran_info(info));
    CHECK_EQUAL(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Abi_get_fortran_info(&info));
    CHECK(!strcmp(value_in(info, "mpi_integer_size"), "4"));
    CHECK_OK(MPI_Info_free(&info));

    int yes = 5, no = 5, is_set;
    CHECK_OK(MPI_Abi_get_fortran_booleans(sizeof yes, &yes, &no, &is_set));
    CHECK(!is_set);
    CHECK_OK(MPI_Abi_set_fortran_booleans(sizeof yes, &(int){-1}, &(int){0}));
    CHECK_OK(MPI_Abi_get_fortran_booleans(sizeof yes, &yes, &no, &is_set));
    CHECK(is_set && yes == -1 && no == 0);
}

/* A predefined handle keeps its value; any other gets one above those. */
#define CHECK_INTEGERS(Kind, predefined, made)                                    \
    do {                                                                          \
        CHECK_EQUAL(MPI_##Kind##_toint(predefined), (intptr_t)(predefined));      \
        CHECK(MPI_##Kind##_fromint((int)(intptr_t)(predefined)) == (predefined)); \
        CHECK(MPI_##Kind##_toint(made) >= 4096);                                  \
        CHECK(MPI_##Kind##_fromint(MPI_##Kind##_toint(made)) == (made));          \
    } while (0)

static void test_integers(void)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Message message;
    MPI_Info info = info_with("a", "b");
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    MPI_Group group = group_of(comm);
    CHECK_OK(MPI_Isend(NULL, 0, MPI_INT, 0, 0, comm, &request));
    CHECK_OK(MPI_Mprobe(0, 0, comm, &message, MPI_STATUS_IGNORE));
    CHECK_INTEGERS(Comm, MPI_COMM_WORLD, comm);
    CHECK_INTEGERS(Group, MPI_GROUP_EMPTY, group);
    CHECK_INTEGERS(Info, MPI_INFO_NULL, info);
    CHECK_INTEGERS(Request, MPI_REQUEST_NULL, request);
    CHECK_INTEGERS(Message, MPI_MESSAGE_NO_PROC, message);
    CHECK(MPI_Errhandler_fromint(MPI_Errhandler_toint(MPI_ERRORS_RETURN)) == MPI_ERRORS_RETURN);
    CHECK(MPI_Session_fromint(MPI_Session_toint(MPI_SESSION_NULL)) == MPI_SESSION_NULL);
    CHECK(MPI_Win_fromint(MPI_Win_toint(MPI_WIN_NULL)) == MPI_WIN_NULL);
    CHECK_OK(MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    int stale = MPI_Comm_toint(comm);
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK_EQUAL(MPI_Comm_size(MPI_Comm_fromint(stale), &stale), MPI_ERR_COMM);
    CHECK_OK(MPI_Group_free(&group));
    CHECK_OK(MPI_Info_free(&info));
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    test_profiling();
    test_info();
    test_memory();
    test_abi_queries();
    test_integers();
    return finish();
}
