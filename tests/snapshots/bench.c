/* Holds MEBIBYTES of memory, and reads the clock for SECONDS. Prints the time of a memcpy of that memory, and the
 * length and the end of each stop of more than a millisecond. At SIGUSR1 it rewrites its memory. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static volatile sig_atomic_t is_to_rewrite;

static void on_signal(int number)
{
    is_to_rewrite = number;
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static double time_memcpy(const char *memory, size_t bytes)
{
    double best = 1e9;
    char *copy = malloc(bytes);
    for (int round = 0; round < 4; round++) {
        double start = now_ms();
        memcpy(copy, memory, bytes);
        __asm__ volatile("" : : "r"(copy) : "memory");
        best = now_ms() - start < best ? now_ms() - start : best;
    }
    free(copy);
    return best;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    MPI_Init(NULL, NULL);
    signal(SIGUSR1, on_signal);
    size_t bytes = strtoul(argv[1], NULL, 10) << 20;
    char *memory = memset(malloc(bytes), 1, bytes);
    printf("memcpy %.1f\n", time_memcpy(memory, bytes));
    double end = MPI_Wtime() + strtod(argv[2], NULL), last = now_ms();
    for (int round = 2; MPI_Wtime() < end;) {
        double now = now_ms();
        if (now - last > 1)
            printf("stop %.1f %.1f\n", now - last, now);
        if (is_to_rewrite) {
            is_to_rewrite = 0;
            memset(memory, round++, bytes);
            __asm__ volatile("" : : "r"(memory) : "memory");
            puts("rewritten");
            now = now_ms();
        }
        last = now;
    }
    free(memory);
    return MPI_Finalize();
}
