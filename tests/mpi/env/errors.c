/* The class of each bad argument, which handler hears of it, and users' own classes and codes. With an argument, rank 1
 * makes that mistake under the fatal handler. */
// RUN: -n 2
// RUN: HOLDFAST_TEST_THREADS=1 -n 2
#include <pthread.h>
#include <setjmp.h>
#include <unistd.h>

#include "tests/mpi/comm/common.h"

static jmp_buf escape;
static MPI_Comm handled_comm;
static int handled_error;

static void note_error(MPI_Comm *comm, int *error, ...)
{
    CHECK(size_of(*comm) > 0);
    handled_comm = *comm;
    handled_error = *error;
}

static void jump_out(MPI_Comm *comm, int *error, ...)
{
    CHECK_OK(MPI_Barrier(*comm));
    longjmp(escape, *error);
}

static void set_handler(MPI_Comm comm, MPI_Comm_errhandler_function *function)
{
    MPI_Errhandler handler;
    CHECK_OK(MPI_Comm_create_errhandler(function, &handler));
    CHECK_OK(MPI_Comm_set_errhandler(comm, handler));
    CHECK_OK(MPI_Errhandler_free(&handler));
}

#define CHECK_RAISED(call, class, comm)                            \
    do {                                                           \
        handled_error = MPI_SUCCESS;                               \
        CHECK_EQUAL(call, class);                                  \
        CHECK(handled_error == (class) && handled_comm == (comm)); \
    } while (0)

static void test_bad_arguments(void)
{
    MPI_Comm world = MPI_COMM_WORLD, self = MPI_COMM_SELF, made, inter;
    MPI_Group everyone = group_of(world), group;
    MPI_Request request;
    int number;
    set_handler(world, note_error);
    CHECK_RAISED(MPI_Comm_size(MPI_COMM_NULL, &number), MPI_ERR_COMM, world);
    set_handler(self, note_error);
    CHECK_RAISED(MPI_Comm_size(MPI_COMM_NULL, &number), MPI_ERR_COMM, self);
    CHECK_RAISED(MPI_Comm_size((MPI_Comm)everyone, &number), MPI_ERR_COMM, self);
    CHECK_RAISED(MPI_Comm_size(world, NULL), MPI_ERR_ARG, world);
    CHECK_RAISED(MPI_Comm_free(&world), MPI_ERR_COMM, world);
    CHECK_RAISED(MPI_Comm_remote_size(world, &number), MPI_ERR_COMM, world);
    CHECK_RAISED(MPI_Comm_split(world, -5, 0, &made), MPI_ERR_ARG, world);
    CHECK_RAISED(MPI_Comm_split_type(world, 99, 0, MPI_INFO_NULL, &made), MPI_ERR_ARG, world);
    CHECK_RAISED(MPI_Comm_create(world, MPI_GROUP_NULL, &made), MPI_ERR_GROUP, world);
    CHECK_RAISED(MPI_Comm_create(self, everyone, &made), MPI_ERR_GROUP, self);
    CHECK_RAISED(MPI_Comm_create_group(world, everyone, MPI_ANY_TAG, &made), MPI_ERR_TAG, world);
    CHECK_RAISED(MPI_Comm_dup_with_info(world, (MPI_Info)everyone, &made), MPI_ERR_INFO, world);
    CHECK_RAISED(MPI_Intercomm_create(world, 2, world, 0, 0, &made), MPI_ERR_RANK, world);
    /* Only the leader sees these mistakes, and it tells the others. */
    CHECK_RAISED(MPI_Intercomm_create(world, 0, world, 1, 0, &made), MPI_ERR_RANK, world);
    CHECK_RAISED(MPI_Intercomm_create(world, 0, MPI_COMM_NULL, 1, 0, &made), MPI_ERR_COMM, world);
    CHECK_RAISED(MPI_Comm_set_errhandler(world, MPI_ERRHANDLER_NULL), MPI_ERR_ERRHANDLER, world);
    CHECK_RAISED(MPI_Comm_get_attr(world, MPI_KEYVAL_INVALID, &group, &number), MPI_ERR_KEYVAL, world);
    CHECK_RAISED(MPI_Cartdim_get(world, &number), MPI_ERR_TOPOLOGY, world);
    CHECK_RAISED(MPI_Group_incl(everyone, 1, (int[]){2}, &group), MPI_ERR_RANK, self);
    CHECK_RAISED(MPI_Error_class(-1, &number), MPI_ERR_ARG, self);

    CHECK_OK(MPI_Comm_idup(world, &made, &request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_RAISED(MPI_Comm_rank(made, NULL), MPI_ERR_ARG, made);
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, rank_in(made), 0, made, &request));
    CHECK_OK(MPI_Send(&(int){0}, 1, MPI_INT, rank_in(made), 0, made));
    CHECK_OK(MPI_Comm_free(&(MPI_Comm){made}));
    CHECK_RAISED(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, made);
    inter = parity_intercomm(world);
    CHECK_RAISED(MPI_Cart_create(inter, 0, NULL, NULL, 0, &made), MPI_ERR_COMM, inter);
    CHECK_OK(MPI_Intercomm_merge(inter, 0, &made));
    CHECK_RAISED(MPI_Intercomm_merge(made, 0, &world), MPI_ERR_COMM, made);
    CHECK_OK(MPI_Comm_free(&made));
    CHECK_OK(MPI_Comm_free(&inter));
    CHECK_OK(MPI_Group_free(&everyone));
}

static void test_added_codes(void)
{
    char text[MPI_MAX_ERROR_STRING];
    int class, code, other, length, found, *last;
    CHECK_OK(MPI_Add_error_class(&class));
    CHECK_OK(MPI_Add_error_code(class, &code));
    CHECK_OK(MPI_Add_error_code(MPI_ERR_IO, &other));
    CHECK_OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &found));
    CHECK(class > MPI_ERR_LASTCODE && *last >= class);
    CHECK(!MPI_Error_class(code, &found) && found == class);
    CHECK(!MPI_Error_class(other, &found) && found == MPI_ERR_IO);
    CHECK(!MPI_Error_string(code, text, &length) && !length);
    CHECK_OK(MPI_Add_error_string(code, "100%n wrong"));
    CHECK(!MPI_Error_string(code, text, &length) && !strcmp(text, "100%n wrong") && length == 11);
    CHECK_EQUAL(MPI_Add_error_string(MPI_ERR_IO, "mine"), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Add_error_code(code, &found), MPI_ERR_ARG);
    CHECK_OK(MPI_Comm_call_errhandler(MPI_COMM_WORLD, code));
    CHECK_EQUAL(handled_error, code);

    CHECK_EQUAL(MPI_Remove_error_class(class), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Remove_error_code(code), MPI_ERR_ARG);
    CHECK_OK(MPI_Remove_error_string(code));
    CHECK_OK(MPI_Remove_error_code(code));
    CHECK_OK(MPI_Remove_error_class(class));
    CHECK_EQUAL(MPI_Error_class(code, &found), MPI_ERR_ARG);
    CHECK_OK(MPI_Remove_error_code(other));
    CHECK_EQUAL(*last, MPI_ERR_LASTCODE);
#ifdef MPI_ABI_VERSION /* other ABIs have gaps between their classes */
    for (class = MPI_SUCCESS; class <= MPI_ERR_ABI; class ++)
        CHECK(!MPI_Error_string(class, text, &length) && !strncmp(text, "MPI_", 4));
#endif
}

static void *use_mpi(void *unused)
{
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    return unused;
}

static void test_jumping_handler(bool threads)
{
    set_handler(MPI_COMM_WORLD, jump_out);
    for (volatile int round = 0; round < 100; round++) {
        MPI_Comm made;
        if (setjmp(escape) == 0) {
            MPI_Comm_split(MPI_COMM_WORLD, -5, 0, &made);
            FAIL("the handler did not run");
        }
    }
    /* Another thread would wait for ever for a lock that the jumps had left held. */
    pthread_t thread;
    if (threads)
        CHECK(!pthread_create(&thread, NULL, use_mpi, NULL) && !pthread_join(thread, NULL));
    use_mpi(NULL);
}

static void make_mistake(const char *mistake)
{
    MPI_Comm made;
    int number;
    if (!strcmp(mistake, "color")) {
        MPI_Comm_split(MPI_COMM_WORLD, -5, 0, &made);
    } else if (!strcmp(mistake, "handle")) {
        MPI_Group_size(MPI_GROUP_NULL, &number);
    } else if (!strcmp(mistake, "own")) {
        MPI_Add_error_class(&number);
        MPI_Add_error_string(number, "the mesh is \033[2Jtangled");
        MPI_Comm_call_errhandler(MPI_COMM_WORLD, number);
    } else {
        MPI_Finalize();
        MPI_Comm_rank(MPI_COMM_WORLD, &number);
    }
}

int main(int argc, char **argv)
{
    bool threads = getenv("HOLDFAST_TEST_THREADS");
    MPI_Init_thread(NULL, NULL, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
    if (argc > 1 && rank_in(MPI_COMM_WORLD) == 1)
        make_mistake(argv[1]);
    if (argc > 1 && !strcmp(argv[1], "late"))
        return MPI_Finalize() || pause();
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    test_bad_arguments();
    test_added_codes();
    test_jumping_handler(threads);
    return finish();
}
