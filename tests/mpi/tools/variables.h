/* Reaching the tools interface's variables by name. */
#pragma once

#include <string.h>

#include "tests/support/check.h"

static inline void start_tools(void)
{
    int provided;
    CHECK_OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
    CHECK_EQUAL(provided, MPI_THREAD_SINGLE);
}

static inline MPI_T_cvar_handle cvar_named(const char *name)
{
    MPI_T_cvar_handle handle;
    int index, count;
    CHECK_OK(MPI_T_cvar_get_index(name, &index));
    CHECK_OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    CHECK_EQUAL(count, 1);
    return handle;
}

static inline int setting(const char *name)
{
    MPI_T_cvar_handle handle = cvar_named(name);
    int value;
    CHECK_OK(MPI_T_cvar_read(handle, &value));
    CHECK_OK(MPI_T_cvar_handle_free(&handle));
    return value;
}

static inline int change_setting(const char *name, int value)
{
    MPI_T_cvar_handle handle = cvar_named(name);
    int error = MPI_T_cvar_write(handle, &value);
    CHECK_OK(MPI_T_cvar_handle_free(&handle));
    return error;
}

/* A handle for every performance variable, in one session. */
struct meters {
    MPI_T_pvar_session session;
    int count;
    MPI_T_pvar_handle handles[64];
};

static inline struct meters start_meters(void)
{
    struct meters meters;
    CHECK_OK(MPI_T_pvar_session_create(&meters.session));
    CHECK_OK(MPI_T_pvar_get_num(&meters.count));
    CHECK(meters.count <= 64);
    for (int i = 0; i < meters.count; i++)
        CHECK_OK(MPI_T_pvar_handle_alloc(meters.session, i, NULL, &meters.handles[i], &(int){0}));
    CHECK_OK(MPI_T_pvar_start(meters.session, MPI_T_PVAR_ALL_HANDLES));
    return meters;
}

static inline MPI_T_pvar_handle meter(const struct meters *meters, const char *name)
{
    for (int i = 0; i < meters->count; i++) {
        char found[64];
        CHECK_OK(MPI_T_pvar_get_info(i, found, &(int){sizeof found}, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
                                     NULL, NULL));
        if (!strcmp(found, name))
            return meters->handles[i];
    }
    FAIL("no performance variable is called %s", name);
}

static inline unsigned long long reading(const struct meters *meters, const char *name)
{
    unsigned long long value;
    CHECK_OK(MPI_T_pvar_read(meters->session, meter(meters, name), &value));
    return value;
}

static inline double seconds_in(const struct meters *meters, const char *name)
{
    double value;
    CHECK_OK(MPI_T_pvar_read(meters->session, meter(meters, name), &value));
    return value;
}
