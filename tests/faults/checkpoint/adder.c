/* adder [WORD]...: adds up a number 4 times, with a checkpoint after each, and prints the sum. The number is the total
 * of the arguments, of the files that they name, and of the standard input. The words "careless" (ignore errors),
 * "fresh" (do not restore), "name=NAME" and "log=FILE" (append to it while running) are options. */
#include <stdbool.h>
#include <string.h>

#include "tests/support/check.h"

static const char *name = "sum", *log_path;
static bool careless, fresh;

static long read_number(FILE *file)
{
    char line[32];
    return file && fgets(line, sizeof line, file) ? strtol(line, NULL, 10) : 0;
}

static long take_word(const char *word)
{
    careless |= !strcmp(word, "careless");
    fresh |= !strcmp(word, "fresh");
    name = strncmp(word, "name=", 5) ? name : word + 5;
    log_path = strncmp(word, "log=", 4) ? log_path : word + 4;
    FILE *file = fopen(strncmp(word, "--in=", 5) ? word : word + 5, "r");
    long number = file ? read_number(file) : strtol(word, NULL, 10);
    CHECK(!file || !fclose(file));
    return number;
}

static void write_log(void)
{
    FILE *log = log_path ? fopen(log_path, "a") : NULL;
    CHECK(!log || (fputs("a line\n", log) >= 0 && !fclose(log)));
}

int main(int argc, char **argv)
{
    struct {
        long step, sum;
    } state = {0};
    MPI_Win win;
    MPI_Count version;
    MPI_Init(&argc, &argv);
    long addend = read_number(stdin);
    for (int i = 1; i < argc; i++)
        addend += take_word(argv[i]);
    MPI_Win_create(&state, sizeof state, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    if (careless)
        MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    if (!fresh)
        MPIX_Win_restore(win, name, &version);
    do {
        state.sum += state.step < 4 ? addend : 0;
        write_log();
        state.step++;
        MPIX_Win_checkpoint(win, name, &version);
    } while (state.step < 4);
    if (!rank_in(MPI_COMM_WORLD))
        printf("sum %ld\n", state.sum);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
