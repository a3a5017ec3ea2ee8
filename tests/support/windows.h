/* Windows of every kind behind one face, for tests. */
#pragma once

#include <string.h>

#include "tests/support/check.h"

enum kind { CREATED, ALLOCATED, DYNAMIC, SHARED, KIND_COUNT };

enum { MOST_MEMBERS = 80 };

struct window {
    MPI_Win win;
    MPI_Comm comm; /* the ranks of one node for a shared window, and otherwise all */
    enum kind kind;
    int rank, size;
    void *memory;
    MPI_Aint starts[MOST_MEMBERS]; /* the displacement of each member's first byte */
};

/* The memory is zeroed, the displacement unit is 1, and errors are returned. */
static inline struct window make_window(enum kind kind, size_t bytes)
{
    struct window window = {.kind = kind};
    if (kind == SHARED)
        CHECK_OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &window.comm));
    else
        CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &window.comm));
    window.rank = rank_in(window.comm);
    window.size = size_of(window.comm);
    CHECK(window.size <= MOST_MEMBERS);
    if (kind == CREATED || kind == DYNAMIC)
        CHECK((window.memory = malloc(bytes)));
    if (kind == CREATED) {
        CHECK_OK(MPI_Win_create(window.memory, (MPI_Aint)bytes, 1, MPI_INFO_NULL, window.comm, &window.win));
    } else if (kind == DYNAMIC) {
        CHECK_OK(MPI_Win_create_dynamic(MPI_INFO_NULL, window.comm, &window.win));
        CHECK_OK(MPI_Win_attach(window.win, window.memory, (MPI_Aint)bytes));
        CHECK_OK(MPI_Get_address(window.memory, &window.starts[window.rank]));
    } else {
        CHECK_OK((kind == SHARED ? MPI_Win_allocate_shared : MPI_Win_allocate)(
            (MPI_Aint)bytes, 1, MPI_INFO_NULL, window.comm, &window.memory, &window.win));
    }
    memset(window.memory, 0, bytes);
    CHECK_OK(MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Allgather(MPI_IN_PLACE, 0, MPI_AINT, window.starts, 1, MPI_AINT, window.comm));
    return window;
}

static inline void free_window(struct window *window)
{
    CHECK_OK(MPI_Win_free(&window->win));
    CHECK(window->win == MPI_WIN_NULL);
    CHECK_OK(MPI_Comm_free(&window->comm));
    if (window->kind == CREATED || window->kind == DYNAMIC)
        free(window->memory);
}

/* The displacement of a member's `index`th long. */
static inline MPI_Aint at(const struct window *window, int rank, size_t index)
{
    return window->starts[rank] + (MPI_Aint)(index * sizeof(long));
}

static inline MPI_Group group_of_one(const struct window *window, int rank)
{
    MPI_Group all, one;
    CHECK_OK(MPI_Win_get_group(window->win, &all));
    CHECK_OK(MPI_Group_incl(all, 1, &rank, &one));
    CHECK_OK(MPI_Group_free(&all));
    return one;
}

/* Fetches and adds in a passive epoch, and returns the old value. */
static inline long add_now(const struct window *window, int rank, size_t index, long addend)
{
    long old = -1;
    CHECK_OK(MPI_Fetch_and_op(&addend, &old, MPI_LONG, rank, at(window, rank, index), addend ? MPI_SUM : MPI_NO_OP,
                              window->win));
    CHECK_OK(MPI_Win_flush(rank, window->win));
    return old;
}
