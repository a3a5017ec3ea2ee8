/* What works before MPI_Init, after it at each thread level, and after MPI_Finalize. */
// RUN: -n 2 --initial-errhandler mpi_errors_return -- MPI_THREAD_SINGLE 0
// RUN: -n 2 --initial-errhandler mpi_errors_return -- MPI_THREAD_FUNNELED 1024
// RUN: -n 2 --initial-errhandler mpi_errors_return -- MPI_THREAD_SERIALIZED 2048
// RUN: -n 2 --initial-errhandler mpi_errors_return -- MPI_THREAD_MULTIPLE 4096
#include "tests/mpi/comm/common.h"

static void expect_state(int initialized, int finalized)
{
    int flag, minor;
    CHECK_OK(MPI_Initialized(&flag));
    CHECK_EQUAL(flag, initialized);
    CHECK_OK(MPI_Finalized(&flag));
    CHECK_EQUAL(flag, finalized);
    CHECK_EQUAL(MPI_Comm_size(MPI_COMM_WORLD, &flag), initialized && !finalized ? MPI_SUCCESS : MPI_ERR_OTHER);
    CHECK_OK(MPI_Get_version(&flag, &minor));
    CHECK(flag == 5 && minor == 0);
    CHECK_OK(MPI_Abi_get_version(&flag, &minor));
    CHECK(flag == 1 && minor == 0);
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    CHECK_OK(MPI_Get_library_version(text, &flag));
    CHECK(!strncmp(text, "Holdfast", 8) && flag == (int)strlen(text));
}

static void test_environment(char **argv)
{
    char arguments[64];
    snprintf(arguments, sizeof arguments, "%s %s", argv[1], argv[2]);
    CHECK(!strcmp(value_in(MPI_INFO_ENV, "command"), argv[0]));
    CHECK(!strcmp(value_in(MPI_INFO_ENV, "argv"), arguments));
    CHECK(!strcmp(value_in(MPI_INFO_ENV, "maxprocs"), "2"));
    CHECK(!strcmp(value_in(MPI_INFO_ENV, "thread_level"), argv[1]));
    CHECK(!strcmp(value_in(MPI_INFO_ENV, "mpi_initial_errhandler"), "mpi_errors_return"));
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() < 0.1);
}

int main(int argc, char **argv)
{
    int level = (int)strtol(argv[2], NULL, 10), answer;
    MPI_Info early;
    expect_state(0, 0);
    CHECK_OK(MPI_Info_create_env(argc, argv, &early));
    CHECK_EQUAL(MPI_Finalize(), MPI_ERR_OTHER);
    CHECK_EQUAL(MPI_Init_thread(NULL, NULL, 3, &answer), MPI_ERR_ARG);

    CHECK_OK(MPI_Init_thread(NULL, NULL, level, &answer));
    CHECK_EQUAL(answer, level);
    CHECK_EQUAL(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
    expect_state(1, 0);
    CHECK_OK(MPI_Query_thread(&answer));
    CHECK_EQUAL(answer, level);
    CHECK_OK(MPI_Is_thread_main(&answer));
    CHECK(answer);
    test_environment(argv);
    finish();

    expect_state(1, 1);
    CHECK_EQUAL(MPI_Finalize(), MPI_ERR_OTHER);
    CHECK_EQUAL(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
    CHECK(!strcmp(value_in(early, "command"), argv[0]));
    CHECK_OK(MPI_Info_free(&early));
    return 0;
}
