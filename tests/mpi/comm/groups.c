/* Group calls on random groups, against lists of ranks. */
// RUN: -n 9
#include "tests/mpi/comm/common.h"

struct list {
    int count, ranks[MOST_RANKS];
};

static int size;

static int place_in(const struct list *list, int rank)
{
    for (int i = 0; i < list->count; i++)
        if (list->ranks[i] == rank)
            return i;
    return MPI_UNDEFINED;
}

static struct list random_list(int limit)
{
    struct list list = {0};
    for (int tries = limit ? (int)(random() % (2 * limit)) : 0; tries--;) {
        int rank = (int)(random() % limit);
        if (place_in(&list, rank) == MPI_UNDEFINED)
            list.ranks[list.count++] = rank;
    }
    return list;
}

/* `start`, and then the ranks of `from` that are in `other`, or those that are not. */
static struct list filtered(struct list start, const struct list *from, const struct list *other, bool members)
{
    for (int i = 0; i < from->count; i++)
        if ((place_in(other, from->ranks[i]) != MPI_UNDEFINED) == members)
            start.ranks[start.count++] = from->ranks[i];
    return start;
}

static void expect(MPI_Group group, struct list list)
{
    int rank;
    CHECK_OK(MPI_Group_rank(group, &rank));
    CHECK_EQUAL(rank, place_in(&list, rank_in(MPI_COMM_WORLD)));
    CHECK_EQUAL(group == MPI_GROUP_EMPTY, !list.count);
    check_group(group, list.count, list.ranks);
}

static void test_random_pair(void)
{
    struct list a = random_list(size), b = random_list(size), places = random_list(a.count), picked = places,
                none = {0};
    MPI_Group first = world_subgroup(a.count, a.ranks), second = world_subgroup(b.count, b.ranks), made;
    CHECK_OK(MPI_Group_union(first, second, &made));
    expect(made, filtered(a, &b, &a, false));
    CHECK_OK(MPI_Group_intersection(first, second, &made));
    expect(made, filtered(none, &a, &b, true));
    CHECK_OK(MPI_Group_difference(first, second, &made));
    expect(made, filtered(none, &a, &b, false));
    for (int i = 0; i < places.count; i++)
        picked.ranks[i] = a.ranks[places.ranks[i]];
    CHECK_OK(MPI_Group_incl(first, places.count, places.ranks, &made));
    expect(made, picked);
    CHECK_OK(MPI_Group_excl(first, places.count, places.ranks, &made));
    expect(made, filtered(none, &a, &picked, false));
    int result;
    CHECK_OK(MPI_Group_compare(first, second, &result));
    bool same_members = a.count == b.count && filtered(none, &a, &b, true).count == a.count;
    CHECK_EQUAL(result, !same_members ? MPI_UNEQUAL : memcmp(&a, &b, sizeof a) ? MPI_SIMILAR : MPI_IDENT);
    CHECK_OK(MPI_Group_free(&first));
    CHECK_OK(MPI_Group_free(&second));
}

static void test_ranges(void)
{
    MPI_Group world = group_of(MPI_COMM_WORLD), made;
    int ranges[][3] = {{8, 1, -3}, {0, 4, 3}, {7, 7, 2147483647}};
    CHECK_OK(MPI_Group_range_incl(world, 3, ranges, &made));
    expect(made, (struct list){6, {8, 5, 2, 0, 3, 7}});
    CHECK_OK(MPI_Group_range_excl(world, 3, ranges, &made));
    expect(made, (struct list){3, {1, 4, 6}});
    CHECK_EQUAL(MPI_Group_range_incl(world, 1, (int[][3]){{0, 4, 0}}, &made), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Group_range_incl(world, 1, (int[][3]){{4, 0, 1}}, &made), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Group_range_excl(world, 1, (int[][3]){{0, 9, 1}}, &made), MPI_ERR_RANK);
    CHECK_EQUAL(MPI_Group_incl(world, 2, (int[]){1, 1}, &made), MPI_ERR_RANK);
    CHECK_OK(MPI_Group_free(&world));
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    size = size_of(MPI_COMM_WORLD);
    srandom((unsigned)rank_in(MPI_COMM_WORLD) + 1);
    for (int round = 0; round < 1000; round++)
        test_random_pair();
    test_ranges();
    return finish();
}
