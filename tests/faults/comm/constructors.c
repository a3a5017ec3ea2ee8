/* Every constructor returns at every survivor: when any one rank is dead beforehand, when the parent is revoked, and
 * when a rank dies at some instant inside it. With `uniform`, the outcome is the same at all of them too. */
// RUN: -n 5 --on-failure continue -- before 0 => 4
// RUN: -n 5 --on-failure continue --virtual-nodes 2 -- before 1 => 4
// RUN: -n 5 --on-failure continue -- before 4 uniform => 4
// RUN: -n 5 --on-failure continue --virtual-nodes 2 -- revoked 2 => 5
// RUN: -n 4 --on-failure continue -- revoked 0 uniform => 4
// RUN: -n 18 --on-failure continue -- during 0 => 3
// RUN: -n 18 --on-failure continue --virtual-nodes 3 -- during 0 uniform => 3
#include "tests/mpi/comm/common.h"
#include "tests/support/faults.h"

enum constructor {
    DUP,
    IDUP,
    SPLIT,
    SPLIT_TYPE,
    CREATE,
    CART,
    DIST_GRAPH,
    INTER_DUP,
    INTER_IDUP,
    INTER_SPLIT,
    MERGE,
    INTERCOMM, /* from here on no one communicator holds all who take part */
    CREATE_GROUP,
    FROM_GROUP, /* from here on there is no parent */
    FROM_GROUPS,
    CONSTRUCTORS,
};

struct parents {
    MPI_Comm whole, half, inter;
    MPI_Group everyone, local, remote;
};

static bool uniform;

static struct parents make_parents(MPI_Comm comm)
{
    struct parents parents = {.inter = parity_intercomm(comm)};
    CHECK_OK(MPI_Comm_dup(comm, &parents.whole));
    CHECK_OK(MPI_Comm_split(comm, rank_in(comm) % 2, 0, &parents.half));
    parents.everyone = group_of(comm);
    parents.local = group_of(parents.half);
    CHECK_OK(MPI_Comm_remote_group(parents.inter, &parents.remote));
    MPI_Info info = info_with("mpi_error_uniform", uniform ? "create" : "local");
    CHECK_OK(MPI_Comm_set_info(parents.whole, info));
    CHECK_OK(MPI_Comm_set_info(parents.half, info));
    CHECK_OK(MPI_Comm_set_info(parents.inter, info));
    CHECK_OK(MPI_Info_free(&info));
    return parents;
}

static void free_parents(struct parents *parents)
{
    CHECK_OK(MPI_Comm_free(&parents->whole));
    CHECK_OK(MPI_Comm_free(&parents->half));
    CHECK_OK(MPI_Comm_free(&parents->inter));
    CHECK_OK(MPI_Group_free(&parents->everyone));
    CHECK_OK(MPI_Group_free(&parents->local));
    CHECK_OK(MPI_Group_free(&parents->remote));
}

static int idup(MPI_Comm parent)
{
    MPI_Comm made;
    MPI_Request request;
    CHECK_OK(MPI_Comm_idup(parent, &made, &request));
    int error = MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (error)
        CHECK_EQUAL(MPI_Barrier(made), MPIX_ERR_REVOKED);
    CHECK_OK(MPI_Comm_free(&made));
    return error;
}

static int call(enum constructor constructor, const struct parents *parents, MPI_Comm *made)
{
    MPI_Comm whole = parents->whole;
    int rank = rank_in(whole), size = size_of(whole);
    switch (constructor) {
    case DUP:
    case INTER_DUP:
        return MPI_Comm_dup(constructor == DUP ? whole : parents->inter, made);
    case SPLIT:
    case INTER_SPLIT:
        return MPI_Comm_split(constructor == SPLIT ? whole : parents->inter, 0, -rank, made);
    case SPLIT_TYPE:
        return MPI_Comm_split_type(whole, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, made);
    case CREATE:
        return MPI_Comm_create(whole, parents->local, made);
    case CART:
        return MPI_Cart_create(whole, 1, &size, (int[]){1}, 0, made);
    case DIST_GRAPH:
        return MPI_Dist_graph_create(whole, 1, &rank, (int[]){1}, (int[]){0}, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, made);
    case MERGE:
        return MPI_Intercomm_merge(parents->inter, 0, made);
    case INTERCOMM:
        return MPI_Intercomm_create(parents->half, 0, whole, !(rank % 2), 0, made);
    case CREATE_GROUP:
        return MPI_Comm_create_group(whole, parents->everyone, 0, made);
    case FROM_GROUP:
        return MPI_Comm_create_from_group(parents->everyone, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, made);
    default:
        return MPI_Intercomm_create_from_groups(parents->local, 0, parents->remote, 0, "halves", MPI_INFO_NULL,
                                                MPI_ERRORS_RETURN, made);
    }
}

static int construct(enum constructor constructor, const struct parents *parents)
{
    if (constructor == IDUP || constructor == INTER_IDUP)
        return idup(constructor == IDUP ? parents->whole : parents->inter);
    MPI_Comm made;
    int error = call(constructor, parents, &made);
    CHECK_EQUAL(made == MPI_COMM_NULL, error != MPI_SUCCESS);
    if (!error)
        CHECK_OK(MPI_Comm_free(&made));
    return error;
}

/* Each constructor has parents of its own, so that none profits from an earlier one's failure. */
static void test_dead_or_revoked(int victim, bool revoke)
{
    struct parents parents[CONSTRUCTORS];
    bool is_victim = rank_in(MPI_COMM_WORLD) == victim;
    for (int each = 0; each < CONSTRUCTORS; each++)
        parents[each] = make_parents(MPI_COMM_WORLD);
    meet(MPI_COMM_WORLD);
    die_if(is_victim && !revoke);
    for (int each = 0; each < CONSTRUCTORS; each++) {
        if (is_victim) {
            CHECK_OK(MPIX_Comm_revoke(parents[each].whole));
            CHECK_OK(MPIX_Comm_revoke(parents[each].half));
            CHECK_OK(MPIX_Comm_revoke(parents[each].inter));
        }
        CHECK_EQUAL(construct(each, &parents[each]), !revoke             ? MPIX_ERR_PROC_FAILED
                                                     : each < FROM_GROUP ? MPIX_ERR_REVOKED
                                                                         : MPI_SUCCESS);
        free_parents(&parents[each]);
    }
}

/* Returns the survivors' communicator. */
static MPI_Comm test_death_inside(MPI_Comm comm, enum constructor constructor)
{
    struct parents parents = make_parents(comm);
    meet(comm);
    if (rank_in(comm) == (int)constructor % 3)
        die_after_us((long)(MPI_Wtime() * 1e6) % 2000);
    int error, rounds = 0;
    while (!(error = construct(constructor, &parents))) {
        /* Where the outcome may differ, those that go on need to be told. */
        if (!(uniform && constructor < INTERCOMM) && MPIX_Comm_agree(comm, &(int){1}))
            break;
        rounds++;
    }
    CHECK(!error || error == MPIX_ERR_PROC_FAILED);
    bool same_everywhere = uniform && constructor < INTERCOMM;
    if (error && !same_everywhere && !MPIX_Comm_agree(comm, &(int){1}))
        FAIL("a constructor failed, though no one was dead");
    free_parents(&parents);
    MPI_Comm survivors;
    CHECK_OK(MPIX_Comm_shrink(comm, &survivors));
    CHECK_EQUAL(size_of(survivors), size_of(comm) - 1);
    int most;
    CHECK_OK(MPI_Allreduce(&rounds, &most, 1, MPI_INT, MPI_MAX, survivors));
    CHECK_EQUAL(rounds, most);
    return survivors;
}

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    return_errors();
    uniform = argc > 3;
    if (strcmp(argv[1], "during")) {
        test_dead_or_revoked((int)strtol(argv[2], NULL, 10), !strcmp(argv[1], "revoked"));
        return finish();
    }
    MPI_Comm comm = MPI_COMM_WORLD;
    for (int each = 0; each < CONSTRUCTORS; each++) {
        MPI_Comm survivors = test_death_inside(comm, each);
        CHECK(comm == MPI_COMM_WORLD || !MPI_Comm_free(&comm));
        comm = survivors;
    }
    CHECK_OK(MPI_Comm_free(&comm));
    return finish();
}
