/* What the tests of communicators share. They use point-to-point calls only, to check constructors by other means. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "tests/support/check.h"

enum { MOST_RANKS = 64 };

static inline MPI_Group group_of(MPI_Comm comm)
{
    MPI_Group group;
    CHECK_OK(MPI_Comm_group(comm, &group));
    return group;
}

/* Checks that `group` holds these ranks of the world, and frees it. */
static inline void check_group(MPI_Group group, int count, const int world_ranks[])
{
    MPI_Group world = group_of(MPI_COMM_WORLD);
    int size;
    CHECK_OK(MPI_Group_size(group, &size));
    CHECK_EQUAL(size, count);
    for (int rank = 0, translated; rank < count; rank++) {
        CHECK_OK(MPI_Group_translate_ranks(group, 1, &rank, world, &translated));
        CHECK_EQUAL(translated, world_ranks[rank]);
    }
    CHECK_OK(MPI_Group_free(&world));
    CHECK_OK(MPI_Group_free(&group));
}

/* Checks that ranks of `comm` name these ranks of the world, by a message to and from each. */
static inline void check_peers(MPI_Comm comm, int count, const int world_ranks[])
{
    int inter, me = rank_in(MPI_COMM_WORLD);
    MPI_Group peers;
    CHECK_OK(MPI_Comm_test_inter(comm, &inter));
    CHECK_OK(inter ? MPI_Comm_remote_group(comm, &peers) : MPI_Comm_group(comm, &peers));
    check_group(peers, count, world_ranks);
    MPI_Request sends[MOST_RANKS];
    for (int rank = 0; rank < count; rank++)
        CHECK_OK(MPI_Isend(&me, 1, MPI_INT, rank, 0, comm, &sends[rank]));
    for (int rank = 0, sender; rank < count; rank++) {
        CHECK_OK(MPI_Recv(&sender, 1, MPI_INT, rank, 0, comm, MPI_STATUS_IGNORE));
        CHECK_EQUAL(sender, world_ranks[rank]);
        CHECK_OK(MPI_Wait(&sends[rank], MPI_STATUS_IGNORE));
    }
}

static inline void check_peers_and_free(MPI_Comm comm, int count, const int world_ranks[])
{
    check_peers(comm, count, world_ranks);
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK(comm == MPI_COMM_NULL);
}

/* Fills `ranks` with first, first + step and so on, as far as the world goes. Returns how many. */
static inline int progression(int first, int step, int ranks[])
{
    int count = 0;
    for (int rank = first; rank >= 0 && rank < size_of(MPI_COMM_WORLD); rank += step)
        ranks[count++] = rank;
    return count;
}

static inline MPI_Group world_subgroup(int count, const int ranks[])
{
    MPI_Group world = group_of(MPI_COMM_WORLD), group;
    CHECK_OK(MPI_Group_incl(world, count, ranks, &group));
    CHECK_OK(MPI_Group_free(&world));
    return group;
}

static inline MPI_Info info_with(const char *key, const char *value)
{
    MPI_Info info;
    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, key, value));
    return info;
}

/* The value lasts until the next call, and is empty for a key that is missing. */
static inline const char *value_in(MPI_Info info, const char *key)
{
    static char value[MPI_MAX_INFO_VAL + 1];
    int room = sizeof value, found;
    CHECK_OK(MPI_Info_get_string(info, key, &room, value, &found));
    return found ? value : "";
}

static inline bool has_hint(MPI_Comm comm, const char *key, const char *value)
{
    MPI_Info info;
    CHECK_OK(MPI_Comm_get_info(comm, &info));
    bool same = !strcmp(value_in(info, key), value);
    CHECK_OK(MPI_Info_free(&info));
    return same;
}

/* Between the even and the odd ranks of `comm`. */
static inline MPI_Comm parity_intercomm(MPI_Comm comm)
{
    MPI_Comm half, inter;
    int side = rank_in(comm) % 2;
    CHECK_OK(MPI_Comm_split(comm, side, 0, &half));
    CHECK_OK(MPI_Intercomm_create(half, 0, comm, !side, 5, &inter));
    CHECK_OK(MPI_Comm_free(&half));
    return inter;
}
