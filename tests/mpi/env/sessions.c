/* Sessions by themselves, one after another, from several threads, and around the world model. */
// RUN: -n 1 -- alone
// RUN: -n 4 --virtual-nodes 2 -- alone
// RUN: -n 4 --virtual-nodes 2 -- around
// RUN: -n 4 --virtual-nodes 2 -- after
// RUN: -n 3 -- threads
#include <pthread.h>

#include "tests/mpi/comm/common.h"

static int handled;

static void note_error(MPI_Session *session, int *error, ...)
{
    (void)session;
    handled = *error;
}

static MPI_Session start(const char *level)
{
    MPI_Session session;
    MPI_Info info = info_with("thread_level", level), used;
    CHECK_OK(MPI_Session_init(info, MPI_ERRORS_RETURN, &session));
    CHECK_OK(MPI_Session_get_info(session, &used));
    CHECK(!strcmp(value_in(used, "thread_level"), level));
    CHECK_OK(MPI_Info_free(&used));
    CHECK_OK(MPI_Info_free(&info));
    return session;
}

static void communicate(MPI_Session session, const char *tag)
{
    MPI_Group group;
    MPI_Comm comm;
    CHECK_OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
    CHECK_OK(MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
    CHECK_OK(MPI_Group_free(&group));
    int rank = rank_in(comm), size = size_of(comm), sum;
    CHECK_OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm));
    CHECK_EQUAL(sum, size * (size - 1) / 2);
    CHECK_EQUAL(MPI_Send(NULL, 0, MPI_INT, size, 0, comm), MPI_ERR_RANK);
    CHECK_OK(MPI_Comm_free(&comm));
}

static void *use_a_session(void *tag)
{
    MPI_Session session;
    CHECK_OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    communicate(session, tag);
    CHECK_OK(MPI_Session_finalize(&session));
    CHECK(session == MPI_SESSION_NULL);
    return NULL;
}

static void test_process_sets(MPI_Session session)
{
    char name[32] = "untouched";
    int count, room = 0;
    CHECK_OK(MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count));
    CHECK_EQUAL(count, 2);
    CHECK_OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &room, name));
    CHECK(room == sizeof "mpi://WORLD" && !strcmp(name, "untouched"));
    CHECK_OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &room, name));
    CHECK(!strcmp(name, "mpi://SELF"));
    CHECK_EQUAL(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 2, &room, name), MPI_ERR_ARG);
    MPI_Info info;
    CHECK_OK(MPI_Session_get_pset_info(session, name, &info));
    CHECK(!strcmp(value_in(info, "mpi_size"), "1"));
    CHECK_OK(MPI_Info_free(&info));
}

static void test_handlers(void)
{
    MPI_Errhandler handler;
    MPI_Session session;
    MPI_Group group;
    MPI_Info info = info_with("thread_level", "plenty");
    CHECK_OK(MPI_Session_create_errhandler(note_error, &handler));
    CHECK_EQUAL(MPI_Session_init(info, handler, &session), MPI_ERR_ARG);
    CHECK_EQUAL(handled, MPI_ERR_ARG);
    CHECK_OK(MPI_Session_init(MPI_INFO_NULL, handler, &session));
    CHECK_OK(MPI_Errhandler_free(&handler));
    CHECK_OK(MPI_Session_call_errhandler(session, MPI_ERR_OTHER));
    CHECK_EQUAL(handled, MPI_ERR_OTHER);
    CHECK_EQUAL(MPI_Group_from_session_pset(session, "mpi://NONE", &group), MPI_ERR_ARG);
    CHECK_EQUAL(handled, MPI_ERR_ARG);
    MPI_Comm comm;
    CHECK_EQUAL(MPI_Comm_create_from_group(MPI_GROUP_NULL, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm), MPI_ERR_GROUP);
    CHECK_EQUAL(MPI_Comm_create_from_group(MPI_GROUP_EMPTY, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, NULL), MPI_ERR_ARG);
    CHECK_OK(MPI_Session_finalize(&session));
    CHECK_OK(MPI_Info_free(&info));
}

static void alone(void)
{
    for (int round = 0; round < 20; round++) {
        MPI_Session session = start("MPI_THREAD_SERIALIZED");
        communicate(session, "again");
        test_process_sets(session);
        CHECK_OK(MPI_Session_finalize(&session));
    }
    test_handlers();
    int initialized;
    CHECK_OK(MPI_Initialized(&initialized));
    CHECK(!initialized);
}

static void around(void)
{
    MPI_Session session = start("MPI_THREAD_SINGLE");
    CHECK_OK(MPI_Init(NULL, NULL));
    use_a_session("inside");
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_OK(MPI_Finalize());
    communicate(session, "outside");
    CHECK_OK(MPI_Session_finalize(&session));
}

static void after(void)
{
    CHECK_OK(MPI_Init(NULL, NULL));
    CHECK_OK(MPI_Finalize());
    use_a_session("after");
}

static void threads(void)
{
    char *tags[] = {"a", "b", "c", "d"};
    pthread_t users[4];
    for (int i = 0; i < 4; i++)
        CHECK_OK(pthread_create(&users[i], NULL, use_a_session, tags[i]));
    for (int i = 0; i < 4; i++)
        CHECK_OK(pthread_join(users[i], NULL));
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 2);
    (!strcmp(argv[1], "alone")    ? alone
     : !strcmp(argv[1], "around") ? around
     : !strcmp(argv[1], "after")  ? after
                                  : threads)();
    puts("finished");
    return 0;
}
