/* Step 1 of docs/surviving.md: a program that already resumes from its own restart file survives failures unchanged.
 *
 *     mpiexec -n 4 --virtual-nodes 4 --on-failure restart --inject node=2@1s ring_files */
#include "ring.h"

static const char saved[] = "ring.state", unfinished[] = "ring.state.new";

static void check(int good, const char *path)
{
    if (!good) {
        perror(path);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int argc, char **argv)
{
    static struct state state;
    int size;
    MPI_Init(&argc, &argv);
    read_arguments(argc, argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int rank = rank_in(MPI_COMM_WORLD);
    struct state *all = calloc(rank ? 1 : (size_t)size, sizeof *all);
    check(all != NULL, "calloc");

    begin(&state, MPI_COMM_WORLD);
    FILE *file = fopen(saved, "rb");
    if (file) {
        check(!fseek(file, rank * (long)sizeof state, SEEK_SET) && fread(&state, sizeof state, 1, file) == 1, saved);
        fclose(file);
    }
    say_resumed(&state, MPI_COMM_WORLD);

    while (state.step < steps) {
        advance(&state, MPI_COMM_WORLD);
        MPI_Gather(&state, sizeof state, MPI_BYTE, all, sizeof state, MPI_BYTE, 0, MPI_COMM_WORLD);
        /* Write a new file and then rename it, so that a kill during the write leaves the previous file intact. */
        if (!rank)
            check((file = fopen(unfinished, "wb")) && fwrite(all, sizeof *all, (size_t)size, file) == (size_t)size &&
                      !fclose(file) && !rename(unfinished, saved),
                  unfinished);
    }

    uint64_t answer;
    find_answer(&state, MPI_COMM_WORLD, &answer);
    say_answer(answer, MPI_COMM_WORLD);
    if (!rank)
        remove(saved);
    free(all);
    return MPI_Finalize();
}
