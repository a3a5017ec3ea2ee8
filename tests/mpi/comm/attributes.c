/* Attributes, their callbacks, the predefined keys, names, and the order of events in MPI_Finalize. */
// RUN: -n 2 -- 0
// RUN: -n 2 --on-failure continue -- 1
#include "tests/mpi/comm/common.h"

/* Values are letters. Each deletion appends its letter here. */
static char deleted[16];
static int refusal;

static int copy_as_capital(MPI_Comm comm, int key, void *extra, void *value, void *copy, int *flag)
{
    (void)comm, (void)key;
    *(void **)copy = (void *)((intptr_t)value - 'a' + 'A');
    *flag = 1;
    return extra ? *(int *)extra : MPI_SUCCESS;
}

static int note_deletion(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)key;
    int finalized;
    CHECK_OK(MPI_Finalized(&finalized));
    CHECK(!finalized && size_of(comm) <= size_of(MPI_COMM_WORLD));
    if (extra && refusal)
        return refusal;
    deleted[strlen(deleted)] = (char)(intptr_t)value;
    return MPI_SUCCESS;
}

static void expect_deleted(const char *letters)
{
    if (strcmp(deleted, letters))
        FAIL("deleted %s, not %s", deleted, letters);
    memset(deleted, 0, sizeof deleted);
}

static int attach(MPI_Comm comm, MPI_Comm_copy_attr_function *copier, intptr_t letter, void *extra)
{
    int key;
    CHECK_OK(MPI_Comm_create_keyval(copier, note_deletion, &key, extra));
    CHECK_OK(MPI_Comm_set_attr(comm, key, (void *)letter));
    return key;
}

static int predefined(int key)
{
    int *value, found;
    CHECK_OK(MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found));
    CHECK(found);
    return *value;
}

static void test_predefined(int tolerant)
{
    CHECK_EQUAL(predefined(MPIX_FT), tolerant);
    CHECK_EQUAL(predefined(MPI_APPNUM), 0);
    CHECK_EQUAL(predefined(MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQUAL(predefined(MPI_HOST), MPI_PROC_NULL);
    CHECK_EQUAL(predefined(MPI_WTIME_IS_GLOBAL), 0);
    CHECK_EQUAL(predefined(MPI_LASTUSEDCODE), MPI_ERR_LASTCODE);
    CHECK(predefined(MPI_UNIVERSE_SIZE) >= 2);
    MPI_Status status;
    CHECK_OK(MPI_Sendrecv(NULL, 0, MPI_INT, 0, predefined(MPI_TAG_UB), NULL, 0, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_SELF,
                          &status));
    CHECK_EQUAL(status.MPI_TAG, predefined(MPI_TAG_UB));
    CHECK_EQUAL(MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
    CHECK_EQUAL(MPI_Comm_delete_attr(MPI_COMM_WORLD, MPI_TAG_UB), MPI_ERR_KEYVAL);
}

static void test_callbacks(void)
{
    MPI_Comm comm, copy;
    MPI_Request request;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    int first = attach(comm, copy_as_capital, 'a', NULL), second = attach(comm, MPI_COMM_NULL_COPY_FN, 'b', NULL);
    attach(comm, MPI_COMM_DUP_FN, 'c', NULL);
    CHECK_OK(MPI_Comm_free_keyval(&(int){first}));
    CHECK_OK(MPI_Comm_free_keyval(&first));
    CHECK_EQUAL(first, MPI_KEYVAL_INVALID);
    CHECK_OK(MPI_Comm_idup(comm, &copy, &request));
    attach(comm, copy_as_capital, 'd', &refusal);
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Comm_free(&copy));
    expect_deleted("cA");
    CHECK_OK(MPI_Comm_set_attr(comm, second, (void *)'e'));
    expect_deleted("b");

    refusal = MPI_ERR_OTHER;
    CHECK_EQUAL(MPI_Comm_dup(comm, &copy), MPI_ERR_OTHER);
    CHECK(copy == MPI_COMM_NULL);
    expect_deleted("cA");
    CHECK_EQUAL(MPI_Comm_free(&comm), MPI_ERR_OTHER);
    refusal = MPI_SUCCESS;
    CHECK_OK(MPI_Comm_free(&comm));
    expect_deleted("edca");
}

static void test_deprecated_calls(void)
{
    int key, found;
    void *value;
    CHECK_OK(MPI_Keyval_create(MPI_DUP_FN, note_deletion, &key, NULL));
    CHECK_OK(MPI_Attr_put(MPI_COMM_WORLD, key, (void *)'x'));
    CHECK_OK(MPI_Attr_get(MPI_COMM_WORLD, key, &value, &found));
    CHECK(found && value == (void *)'x');
    CHECK_OK(MPI_Attr_delete(MPI_COMM_WORLD, key));
    expect_deleted("x");
    CHECK_OK(MPI_Attr_get(MPI_COMM_WORLD, key, &value, &found));
    CHECK(!found);
    int stale = key;
    CHECK_OK(MPI_Keyval_free(&key));
    CHECK_EQUAL(MPI_Attr_get(MPI_COMM_WORLD, stale, &value, &found), MPI_ERR_KEYVAL);
}

static void test_names(void)
{
    char name[MPI_MAX_OBJECT_NAME], endless[2 * MPI_MAX_OBJECT_NAME] = {0};
    int length;
    MPI_Comm copy;
    CHECK_OK(MPI_Comm_get_name(MPI_COMM_WORLD, name, &length));
    CHECK(!strcmp(name, "MPI_COMM_WORLD"));
    CHECK_OK(MPI_Comm_get_name(MPI_COMM_NULL, name, &length));
    CHECK(!strcmp(name, "MPI_COMM_NULL"));
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
    CHECK_OK(MPI_Comm_get_name(copy, name, &length));
    CHECK_EQUAL(length, 0);
    CHECK_OK(MPI_Comm_set_name(copy, " 100%s  "));
    CHECK_OK(MPI_Comm_get_name(copy, name, &length));
    CHECK(!strcmp(name, " 100%s") && length == 6);
    memset(endless, 'n', sizeof endless - 1);
    CHECK_OK(MPI_Comm_set_name(copy, endless));
    CHECK_OK(MPI_Comm_get_name(copy, name, &length));
    CHECK_EQUAL(length, MPI_MAX_OBJECT_NAME - 1);
    CHECK_OK(MPI_Comm_free(&copy));
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    return_errors();
    test_predefined(argv[1][0] == '1');
    test_callbacks();
    test_deprecated_calls();
    test_names();
    attach(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, 'a', NULL);
    attach(MPI_COMM_WORLD, MPI_COMM_NULL_COPY_FN, 'w', NULL);
    attach(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, 'b', NULL);
    finish();
    expect_deleted("baw");
    return 0;
}
