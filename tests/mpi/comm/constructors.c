/* Every constructor gives the right processes in the right order, and a context of their own. */
// RUN: -n 1
// RUN: -n 2
// RUN: -n 5
// RUN: -n 7 --virtual-nodes 3
#include "tests/mpi/comm/common.h"

static int rank, size, side, ranks[MOST_RANKS];

static int comparison(MPI_Comm one, MPI_Comm other)
{
    int result;
    CHECK_OK(MPI_Comm_compare(one, other, &result));
    return result;
}

static void test_dup(void)
{
    MPI_Comm copy, copies[3];
    MPI_Request requests[3];
    MPI_Info info = info_with("mpi_assert_no_any_tag", " True\r\n");
    CHECK_OK(MPI_Info_set(info, "mpi_error_range", "nonsense"));
    CHECK_OK(MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &copy));
    CHECK(has_hint(copy, "mpi_assert_no_any_tag", "true") && has_hint(copy, "mpi_error_range", "operation"));
    CHECK_EQUAL(comparison(copy, copy), MPI_IDENT);
    CHECK_EQUAL(comparison(copy, MPI_COMM_WORLD), MPI_CONGRUENT);
    CHECK_OK(MPI_Comm_idup(copy, &copies[0], &requests[0]));
    CHECK_OK(MPI_Comm_idup_with_info(copy, info, &copies[1], &requests[1]));
    CHECK_OK(MPI_Comm_idup(copy, &copies[2], &requests[2]));
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Comm_free(&copy));
    CHECK_OK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
    CHECK(has_hint(copies[0], "mpi_assert_no_any_tag", "false") &&
          has_hint(copies[1], "mpi_assert_no_any_tag", "true"));
    for (int i = 0; i < 3; i++)
        CHECK_OK(MPI_Send(&i, 1, MPI_INT, (rank + 1) % size, 1, copies[i]));
    for (int i = 3, got; i--;) {
        CHECK_OK(MPI_Recv(&got, 1, MPI_INT, (rank + size - 1) % size, 1, copies[i], MPI_STATUS_IGNORE));
        CHECK_EQUAL(got, i);
        check_peers_and_free(copies[i], progression(0, 1, ranks), ranks);
    }
}

static void test_split(void)
{
    MPI_Comm part;
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &part));
    CHECK_EQUAL(comparison(part, MPI_COMM_WORLD), size > 1 ? MPI_SIMILAR : MPI_CONGRUENT);
    check_peers_and_free(part, progression(size - 1, -1, ranks), ranks);
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, rank % 3 == 2 ? MPI_UNDEFINED : rank % 3, 7, &part));
    if (rank % 3 == 2)
        CHECK(part == MPI_COMM_NULL);
    else
        check_peers_and_free(part, progression(rank % 3, 3, ranks), ranks);
}

static int ranks_on_this_node(void)
{
    char own[MPI_MAX_PROCESSOR_NAME], other[MPI_MAX_PROCESSOR_NAME];
    int length, count = 0;
    CHECK_OK(MPI_Get_processor_name(own, &length));
    for (int root = 0; root < size; root++) {
        strcpy(other, own);
        CHECK_OK(MPI_Bcast(other, sizeof other, MPI_CHAR, root, MPI_COMM_WORLD));
        if (!strcmp(own, other))
            ranks[count++] = root;
    }
    return count;
}

static MPI_Comm split_guided(int type, const char *key, const char *value)
{
    MPI_Comm part;
    MPI_Info info = info_with(key, value);
    CHECK_OK(MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, info, &part));
    CHECK_OK(MPI_Info_free(&info));
    return part;
}

static void test_split_type(void)
{
    const char *key = "mpi_hw_resource_type";
    MPI_Comm part;
    int count = ranks_on_this_node();
    CHECK_OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &part));
    check_peers_and_free(part, count, ranks);
    check_peers_and_free(split_guided(MPI_COMM_TYPE_HW_GUIDED, key, "mpi_shared_memory"), count, ranks);
    check_peers_and_free(split_guided(MPI_COMM_TYPE_RESOURCE_GUIDED, key, "hwloc://Machine"), count, ranks);
    CHECK(split_guided(MPI_COMM_TYPE_HW_GUIDED, key, "nonsense") == MPI_COMM_NULL);
    check_peers_and_free(split_guided(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://SELF"), 1, &rank);

    MPI_Info hardware;
    CHECK_OK(MPI_Get_hw_resource_info(&hardware));
    part = split_guided(MPI_COMM_TYPE_HW_GUIDED, key, "hwloc://Core");
    CHECK(!strcmp(value_in(hardware, "hwloc://Core"), part == MPI_COMM_NULL ? "false" : "true"));
    CHECK(part == MPI_COMM_NULL || !MPI_Comm_free(&part));
    CHECK_OK(MPI_Info_free(&hardware));

    CHECK_OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_NULL, &part));
    if (count < size)
        check_peers_and_free(part, count, ranks);
    else
        CHECK(part == MPI_COMM_NULL || (size_of(part) < size && !MPI_Comm_free(&part)));

    CHECK_OK(
        MPI_Comm_split_type(MPI_COMM_WORLD, rank ? MPI_UNDEFINED : MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_NULL, &part));
    CHECK(part == MPI_COMM_NULL);
    CHECK_OK(MPI_Comm_split_type(MPI_COMM_WORLD, rank ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &part));
    if (rank)
        CHECK(part == MPI_COMM_NULL);
    else
        check_peers_and_free(part, 1, &rank);
}

static void test_create(void)
{
    MPI_Comm part;
    int count = progression(size - 1 - (size - 1 - rank) % 2, -2, ranks);
    MPI_Group group = world_subgroup(count, ranks);
    CHECK_OK(MPI_Comm_create(MPI_COMM_WORLD, group, &part));
    check_peers_and_free(part, count, ranks);
    CHECK_OK(MPI_Comm_create(MPI_COMM_WORLD, MPI_GROUP_EMPTY, &part));
    CHECK(part == MPI_COMM_NULL);

    /* The two halves go on at their own pace, and a wildcard receive catches none of it. */
    MPI_Request wildcard;
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &wildcard));
    for (int round = 0; round < 2 + side; round++) {
        CHECK_OK(MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &part));
        check_peers_and_free(part, count, ranks);
        CHECK_OK(MPI_Comm_create_from_group(group, "half", MPI_INFO_NULL, MPI_ERRORS_RETURN, &part));
        check_peers_and_free(part, count, ranks);
    }
    int done;
    CHECK_OK(MPI_Test(&wildcard, &done, MPI_STATUS_IGNORE));
    CHECK(!done);
    CHECK_OK(MPI_Cancel(&wildcard));
    CHECK_OK(MPI_Wait(&wildcard, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Group_free(&group));
}

static void test_merge(MPI_Comm inter)
{
    MPI_Comm merged;
    for (int first = 0; first < 2; first++) {
        CHECK_OK(MPI_Intercomm_merge(inter, side == first ? 0 : 9, &merged));
        int count = progression(first, 2, ranks);
        check_peers_and_free(merged, count + progression(!first, 2, ranks + count), ranks);
    }
    CHECK_OK(MPI_Intercomm_merge(inter, 1, &merged));
    int first = rank_in(merged) == rank_in(inter) ? side : !side, count = progression(first, 2, ranks);
    check_peers_and_free(merged, count + progression(!first, 2, ranks + count), ranks);
}

static void test_intercomms(void)
{
    MPI_Comm inter = parity_intercomm(MPI_COMM_WORLD), made;
    MPI_Request request;
    int count = progression(!side, 2, ranks), remote_size;
    CHECK_OK(MPI_Comm_remote_size(inter, &remote_size));
    CHECK_EQUAL(remote_size, count);
    check_peers(inter, count, ranks);
    CHECK_OK(MPI_Comm_dup(inter, &made));
    CHECK_EQUAL(comparison(made, inter), MPI_CONGRUENT);
    CHECK_EQUAL(comparison(made, MPI_COMM_WORLD), MPI_UNEQUAL);
    check_peers_and_free(made, count, ranks);
    CHECK_OK(MPI_Comm_idup(inter, &made, &request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    check_peers_and_free(made, count, ranks);

    MPI_Group local = group_of(inter), remote = world_subgroup(count, ranks);
    CHECK_OK(MPI_Intercomm_create_from_groups(local, size_of(inter) - 1, remote, count - 1, "both", MPI_INFO_NULL,
                                              MPI_ERRORS_RETURN, &made));
    check_peers_and_free(made, count, ranks);

    /* Pairs; a color that only one side has gives nothing. */
    CHECK_OK(MPI_Comm_split(inter, rank / 2, 0, &made));
    if ((rank ^ 1) < size)
        check_peers_and_free(made, 1, (int[]){rank ^ 1});
    else
        CHECK(made == MPI_COMM_NULL);

    MPI_Group first = world_subgroup(1, &side);
    CHECK_OK(MPI_Comm_create(inter, side ? local : first, &made));
    if (side || !rank)
        check_peers_and_free(made, side ? 1 : count, ranks);
    else
        CHECK(made == MPI_COMM_NULL);
    CHECK_OK(MPI_Group_free(&first));
    CHECK_OK(MPI_Group_free(&local));
    CHECK_OK(MPI_Group_free(&remote));
    test_merge(inter);
    CHECK_OK(MPI_Comm_free(&inter));
}

static void test_requests_outlive_the_handle(void)
{
    enum { LONG = 100000 };
    static int out[LONG], in[LONG];
    MPI_Comm copy;
    MPI_Request requests[2];
    out[LONG - 1] = rank;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
    CHECK_OK(MPI_Irecv(in, LONG, MPI_INT, MPI_ANY_SOURCE, 0, copy, &requests[0]));
    CHECK_OK(MPI_Isend(out, LONG, MPI_INT, (rank + 1) % size, 0, copy, &requests[1]));
    CHECK_OK(MPI_Comm_free(&copy));
    CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    CHECK_EQUAL(in[LONG - 1], (rank + size - 1) % size);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    side = rank % 2;
    test_dup();
    test_split();
    test_split_type();
    test_create();
    if (size > 1)
        test_intercomms();
    test_requests_outlive_the_handle();
    return finish();
}
