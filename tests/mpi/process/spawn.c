// RUN: -n 1
// RUN: -n 3
// RUN: -n 4 --virtual-nodes 3
/* The children run this program too. Their first argument names their part. */
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/check.h"

static char self[PATH_MAX];
static char *awkward[] = {"arguments", "two words", "", "$HOME", "'\"", "-n", ":", NULL};

static int remote_size_of(MPI_Comm comm)
{
    int size;
    CHECK_OK(MPI_Comm_remote_size(comm, &size));
    return size;
}

/* Every process then has the sum of all ranks, so each has talked to newcomers. */
static void merge_and_leave(MPI_Comm inter, int high)
{
    MPI_Comm all;
    CHECK_OK(MPI_Intercomm_merge(inter, high, &all));
    int size = size_of(all), sum;
    CHECK_EQUAL(rank_in(all), rank_in(inter) + (high ? remote_size_of(inter) : 0));
    CHECK_OK(MPI_Allreduce(&(int){rank_in(all)}, &sum, 1, MPI_INT, MPI_SUM, all));
    CHECK_EQUAL(sum, size * (size - 1) / 2);
    CHECK_OK(MPI_Comm_free(&all));
    CHECK_OK(MPI_Comm_disconnect(&inter));
    CHECK(inter == MPI_COMM_NULL);
}

static void be_child(int argc, char **argv, MPI_Comm parent)
{
    char text[PATH_MAX];
    int length, *app_number, found;
    MPI_Comm again;
    CHECK_OK(MPI_Comm_get_parent(&again));
    CHECK(again == parent);
    CHECK_OK(MPI_Comm_get_name(parent, text, &length));
    CHECK(!strcmp(text, "MPI_COMM_PARENT"));
    CHECK_OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app_number, &found));
    if (!strcmp(argv[1], "arguments")) {
        CHECK_EQUAL(argc, sizeof awkward / sizeof *awkward);
        for (int i = 1; i < argc; i++)
            CHECK(!strcmp(argv[i], awkward[i - 1]));
        CHECK(getenv("SET_BY_PARENT"));
        CHECK_EQUAL(size_of(MPI_COMM_WORLD), 3);
    } else if (!strcmp(argv[1], "first")) {
        CHECK(*app_number == 0 && rank_in(parent) < 2);
    } else if (!strcmp(argv[1], "hinted")) {
        CHECK(*app_number == 2 && rank_in(parent) == 2);
        CHECK(getcwd(text, sizeof text) && !strcmp(text, "/"));
        CHECK_OK(MPI_Get_processor_name(text, &length));
        CHECK(!strcmp(text, argv[2]));
    } else if (!strcmp(argv[1], "nested")) {
        MPI_Comm children;
        CHECK_OK(MPI_Comm_spawn(self, (char *[]){"plain", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children,
                                MPI_ERRCODES_IGNORE));
        merge_and_leave(children, 0);
    }
    merge_and_leave(parent, 1);
    CHECK_OK(MPI_Comm_get_parent(&again));
    CHECK(again == MPI_COMM_NULL);
}

static void test_arguments_count_only_at_the_root(void)
{
    int root = size_of(MPI_COMM_WORLD) - 1, errors[3] = {-1, -1, -1};
    MPI_Comm children;
    MPI_Errhandler inherited;
    setenv("SET_BY_PARENT", "1", 1);
    if (rank_in(MPI_COMM_WORLD) == root)
        CHECK_OK(MPI_Comm_spawn(self, awkward, 3, MPI_INFO_NULL, root, MPI_COMM_WORLD, &children, errors));
    else
        CHECK_OK(MPI_Comm_spawn(NULL, NULL, -1, (MPI_Info)0, root, MPI_COMM_WORLD, &children, errors));
    CHECK(!errors[0] && !errors[1] && !errors[2]);
    CHECK_EQUAL(remote_size_of(children), 3);
    CHECK_OK(MPI_Comm_get_errhandler(children, &inherited));
    CHECK(inherited == MPI_ERRORS_RETURN);
    merge_and_leave(children, 0);
}

static void test_several_programs_with_hints(void)
{
    char node[MPI_MAX_PROCESSOR_NAME], directory[PATH_MAX], path[PATH_MAX + 16];
    int length;
    MPI_Info hints;
    MPI_Comm children;
    CHECK_OK(MPI_Get_processor_name(node, &length));
    memcpy(directory, self, sizeof self);
    snprintf(path, sizeof path, "/missing:%s", dirname(directory));
    CHECK_OK(MPI_Info_create(&hints));
    CHECK_OK(MPI_Info_set(hints, "wdir", "/"));
    CHECK_OK(MPI_Info_set(hints, "path", path));
    CHECK_OK(MPI_Info_set(hints, "host", node));
    char **argvs[] = {(char *[]){"first", NULL}, (char *[]){NULL}, (char *[]){"hinted", node, NULL}};
    CHECK_OK(MPI_Comm_spawn_multiple(3, (char *[]){self, self, "spawn"}, argvs, (int[]){2, 0, 1},
                                     (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL, hints}, size_of(MPI_COMM_WORLD) / 2,
                                     MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE));
    CHECK_OK(MPI_Info_free(&hints));
    merge_and_leave(children, 0);
}

static void test_all_spawn_at_once(void)
{
    MPI_Comm children;
    CHECK_OK(MPI_Comm_spawn(self, (char *[]){"nested", NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children,
                            MPI_ERRCODES_IGNORE));
    merge_and_leave(children, 0);
}

static void expect_refusal(const char *command, int count, const char *key, const char *value, int expected)
{
    MPI_Info hints;
    MPI_Comm children;
    int errors[3] = {0};
    CHECK_OK(MPI_Info_create(&hints));
    CHECK_OK(MPI_Info_set(hints, key, value));
    /* The first program is good, and must not be left running. */
    int error = MPI_Comm_spawn_multiple(
        2, (char *[]){self, (char *)command}, (char **[]){(char *[]){"plain", NULL}, (char *[]){"plain", NULL}},
        (int[]){1, count}, (MPI_Info[]){MPI_INFO_NULL, hints}, 0, MPI_COMM_WORLD, &children, errors);
    int class;
    CHECK_OK(MPI_Error_class(error, &class));
    CHECK_EQUAL(class, expected);
    CHECK(children == MPI_COMM_NULL);
    CHECK(expected != MPI_ERR_SPAWN || (errors[0] == expected && errors[2] == expected));
    CHECK_OK(MPI_Info_free(&hints));
}

static void test_refusals(void)
{
    expect_refusal("/no/such/program", 2, "unknown", "hint", MPI_ERR_SPAWN);
    expect_refusal(self, 2, "wdir", "/no/such/directory", MPI_ERR_SPAWN);
    expect_refusal(self, 2, "host", "no-such-host", MPI_ERR_SPAWN);
    expect_refusal(self, -2, "unknown", "hint", MPI_ERR_ARG);
    expect_refusal(NULL, 2, "unknown", "hint", MPI_ERR_ARG);
    MPI_Comm children;
    CHECK_EQUAL(MPI_Comm_spawn(self, NULL, 1000000, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE),
                MPI_ERR_SPAWN);
}

int main(int argc, char **argv)
{
    MPI_Comm parent;
    CHECK(realpath(argv[0], self));
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK_OK(MPI_Comm_get_parent(&parent));
    if (parent != MPI_COMM_NULL) {
        be_child(argc, argv, parent);
        CHECK_OK(MPI_Finalize());
        return puts("child done") < 0;
    }
    return_errors();
    test_refusals();
    test_arguments_count_only_at_the_root();
    test_several_programs_with_hints();
    test_all_spawn_at_once();
    return finish();
}
