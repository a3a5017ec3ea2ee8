/* Appends to the file "marks.RANK" every millisecond, without calling MPI, until the file "stop" exists. The argument
 * says when: "before", "during" or "after" MPI. With "sleeping" it sleeps for longer. No sleep may be cut short. */
#include <fcntl.h>
#include <string.h>
#include <sys/select.h>
#include <unistd.h>

#include "tests/support/check.h"

static void scribble(const char *asked, const char *phase)
{
    if (strcmp(asked, phase))
        return;
    char name[32];
    snprintf(name, sizeof name, "marks.%s", getenv("HOLDFAST_RANK"));
    int fd = open(name, O_WRONLY | O_CREAT | O_APPEND, 0600);
    printf("rank %s pid %d scribbles\n", getenv("HOLDFAST_RANK"), getpid());
    while (access("stop", F_OK)) {
        CHECK(write(fd, ".", 1) == 1);
        if (strcmp(phase, "sleeping"))
            CHECK(!usleep(1000));
        else
            CHECK(!select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = 50000}) && !usleep(50000));
    }
}

int main(int argc, char **argv)
{
    scribble(argv[1], "before");
    CHECK_OK(MPI_Init(&argc, &argv));
    scribble(argv[1], "during");
    scribble(argv[1], "sleeping");
    CHECK_OK(MPI_Finalize());
    if (!strcmp(argv[1], "after"))
        closefrom(3);
    scribble(argv[1], "after");
    puts("finished");
    return 0;
}
