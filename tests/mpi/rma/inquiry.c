/* Attributes, names, hints, error handlers, and where shared memory lies. */
// RUN: -n 3
// RUN: -n 3 --virtual-nodes 2
#include <stdint.h>

#include "tests/support/windows.h"

static int calls, last_code;

static void *attribute(MPI_Win win, int keyval)
{
    void *value;
    int found;
    CHECK_OK(MPI_Win_get_attr(win, keyval, &value, &found));
    return found ? value : NULL;
}

static int on_delete(MPI_Win win, int keyval, void *value, void *extra)
{
    CHECK(win != MPI_WIN_NULL && keyval != MPI_KEYVAL_INVALID && value == extra);
    calls++;
    return MPI_SUCCESS;
}

static void on_error(MPI_Win *win, int *code, ...)
{
    CHECK(*win != MPI_WIN_NULL);
    last_code = *code;
}

static void describe(enum kind kind)
{
    const int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_DYNAMIC,
                           MPI_WIN_FLAVOR_SHARED};
    struct window window = make_window(kind, 24);
    char name[MPI_MAX_OBJECT_NAME];
    int length, keyval;
    MPI_Errhandler handler;
    CHECK(attribute(window.win, MPI_WIN_BASE) == (kind == DYNAMIC ? MPI_BOTTOM : window.memory));
    CHECK_EQUAL(*(MPI_Aint *)attribute(window.win, MPI_WIN_SIZE), kind == DYNAMIC ? 0 : 24);
    CHECK_EQUAL(*(int *)attribute(window.win, MPI_WIN_DISP_UNIT), 1);
    CHECK_EQUAL(*(int *)attribute(window.win, MPI_WIN_CREATE_FLAVOR), flavors[kind]);
    CHECK_EQUAL(*(int *)attribute(window.win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);

    CHECK_OK(MPI_Win_get_name(window.win, name, &length));
    CHECK(!length && !*name);
    CHECK_OK(MPI_Win_get_name(MPI_WIN_NULL, name, &length));
    CHECK(!strcmp(name, "MPI_WIN_NULL"));
    CHECK_OK(MPI_Win_set_name(window.win, " halo  "));
    CHECK_OK(MPI_Win_get_name(window.win, name, &length));
    CHECK(length == 5 && !strcmp(name, " halo"));

    CHECK_OK(MPI_Win_create_errhandler(on_error, &handler));
    CHECK_OK(MPI_Win_set_errhandler(window.win, handler));
    CHECK_OK(MPI_Errhandler_free(&handler));
    CHECK(MPI_Win_complete(window.win) == MPI_ERR_RMA_SYNC && last_code == MPI_ERR_RMA_SYNC);
    CHECK(MPI_Win_call_errhandler(window.win, MPI_ERR_OTHER) == MPI_SUCCESS && last_code == MPI_ERR_OTHER);

    calls = 0;
    CHECK_OK(MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, on_delete, &keyval, name));
    CHECK_OK(MPI_Win_set_attr(window.win, keyval, name));
    CHECK(attribute(window.win, keyval) == name);
    CHECK_OK(MPI_Win_delete_attr(window.win, keyval));
    CHECK(!attribute(window.win, keyval));
    CHECK_OK(MPI_Win_set_attr(window.win, keyval, name));
    CHECK_OK(MPI_Win_free_keyval(&keyval));
    free_window(&window);
    CHECK_EQUAL(calls, 2);
}

static MPI_Info info_with(const char *key, const char *value)
{
    MPI_Info info;
    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, key, value));
    return info;
}

static void check_hint(MPI_Win win, const char *key, const char *expected)
{
    MPI_Info info;
    char value[64] = "missing";
    CHECK_OK(MPI_Win_get_info(win, &info));
    CHECK_OK(MPI_Info_get_string(info, key, &(int){sizeof value}, value, &(int){0}));
    if (strcmp(value, expected))
        FAIL("%s is %s, not %s", key, value, expected);
    CHECK_OK(MPI_Info_free(&info));
}

static void hints(void)
{
    static const char *const cases[][3] = {
        {"no_such_hint", "true", "missing"},
        {"accumulate_ordering", "sometimes", "rar,raw,war,waw"},
        {"accumulate_ordering", "none", "none"},
        {"accumulate_ordering", "waw,rar", "waw,rar"},
        {"accumulate_ordering", " RAW , war,raw", "raw,war"},
        {"accumulate_ordering", "rar,", "raw,war"},
        {"accumulate_ops", "same_op", "same_op"},
        {"no_locks", "perhaps", "false"},
        {"no_locks", "True", "true"},
        {"mpi_accumulate_granularity", "16", "16"},
    };
    MPI_Win win;
    MPI_Info info = info_with("same_size", "true");
    CHECK_OK(MPI_Win_create(NULL, 0, 1, info, MPI_COMM_WORLD, &win));
    CHECK_OK(MPI_Info_free(&info));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        info = info_with(cases[i][0], cases[i][1]);
        CHECK_OK(MPI_Win_set_info(win, info));
        CHECK_OK(MPI_Info_free(&info));
        check_hint(win, cases[i][0], cases[i][2]);
    }
    check_hint(win, "same_size", "true");
    CHECK_OK(MPI_Win_free(&win));
}

/* Rank r has r elements, so the first has none. */
static void shared_layout(const char *apart)
{
    MPI_Comm node;
    MPI_Win win;
    MPI_Aint size;
    MPI_Info info = info_with("alloc_shared_noncontig", apart);
    int *own, *part, *end = NULL, unit;
    CHECK_OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    int rank = rank_in(node);
    CHECK_OK(MPI_Win_allocate_shared(rank * sizeof(int), sizeof(int), info, node, &own, &win));
    check_hint(win, "alloc_shared_noncontig", apart);
    for (int i = 0; i < rank; i++)
        own[i] = 10 * rank + i;
    CHECK_OK(MPI_Win_fence(0, win));
    for (int other = 1; other < size_of(node); other++) {
        int last = 0;
        CHECK_OK(MPI_Win_shared_query(win, other == 1 ? MPI_PROC_NULL : other, &size, &unit, &part));
        CHECK(size == other * (MPI_Aint)sizeof(int) && unit == sizeof(int) && part[0] == 10 * other);
        CHECK(*apart == 't' ? (uintptr_t)part % 4096 == 0 : !end || part == end);
        end = part + other;
        CHECK_OK(MPI_Get(&last, 1, MPI_INT, other, other - 1, 1, MPI_INT, win));
        CHECK_OK(MPI_Win_fence(0, win));
        CHECK_EQUAL(last, 11 * other - 1);
    }
    CHECK_OK(MPI_Win_free(&win));
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Comm_free(&node));
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        describe(kind);
    hints();
    shared_layout("false");
    shared_layout("true");
    return finish();
}
