/* A program that knows nothing of failures. Its output and files depend on every step, so that a step which is lost or
 * done twice shows. Usage: unchanged STEPS MICROSECONDS FEATURE... */
#include <errno.h>
#include <fcntl.h>
#include <mpi-ext.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(condition)                                                              \
    do {                                                                                \
        if (!(condition)) {                                                             \
            fprintf(stderr, "rank %d, line %d: %s (%m)\n", rank, __LINE__, #condition); \
            MPI_Abort(MPI_COMM_WORLD, 3);                                               \
        }                                                                               \
    } while (0)

enum { LONG_WORDS = 100000, THREADS = 3, TABLE_BYTES = 3 << 20 };

static int rank, size, steps, pause_us;
static char **features;
static uint64_t state;

static bool has(const char *feature)
{
    for (char **each = features; *each; each++)
        if (!strcmp(*each, feature))
            return true;
    return false;
}

static void mix(uint64_t value)
{
    state = (state ^ value) * 0x9e3779b97f4a7c15U + 1;
    state ^= state >> 29;
}

static void exchange(int step)
{
    static uint64_t out[LONG_WORDS], in[LONG_WORDS], late_out, late_in;
    static MPI_Request late[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, count = step % 4 ? 8 : LONG_WORDS;
    for (int i = 0; i < count; i++)
        out[i] = state + (uint64_t)i;
    MPI_Sendrecv(out, count, MPI_UINT64_T, next, 0, in, count, MPI_UINT64_T, previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    mix(in[0] + in[count - 1]);
    /* These stay open from one step to the next. */
    MPI_Waitall(2, late, MPI_STATUSES_IGNORE);
    mix(late_in);
    late_out = state;
    if (step + 1 < steps) {
        MPI_Irecv(&late_in, 1, MPI_UINT64_T, next, 1, MPI_COMM_WORLD, &late[0]);
        MPI_Issend(&late_out, 1, MPI_UINT64_T, previous, 1, MPI_COMM_WORLD, &late[1]);
    }
    uint64_t sum;
    MPI_Allreduce(&state, &sum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    mix(sum);
}

static void use_windows(int step)
{
    static MPI_Win created, shared;
    static MPI_Comm node;
    static uint64_t exposed[LONG_WORDS], fetched[LONG_WORDS], *own;
    if (step % 50 == 0) {
        MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
        MPI_Win_create(exposed, sizeof exposed, sizeof *exposed, MPI_INFO_NULL, MPI_COMM_WORLD, &created);
        MPI_Win_allocate_shared(5000, 1, MPI_INFO_NULL, node, &own, &shared);
        *own = 0;
        MPI_Win_lock_all(0, shared);
    }
    int next = (rank + 1) % size, unit, node_rank, node_size;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, created);
    MPI_Accumulate(&state, 1, MPI_UINT64_T, next, step, 1, MPI_UINT64_T, MPI_SUM, created);
    MPI_Get(fetched, LONG_WORDS / 2, MPI_UINT64_T, next, LONG_WORDS / 2, LONG_WORDS / 2, MPI_UINT64_T, created);
    MPI_Win_unlock(next, created);
    *own += state;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Aint bytes;
    uint64_t *neighbours;
    MPI_Comm_rank(node, &node_rank);
    MPI_Comm_size(node, &node_size);
    MPI_Win_shared_query(shared, (node_rank + 1) % node_size, &bytes, &unit, &neighbours);
    mix(*neighbours + exposed[step] + fetched[0]);
    exposed[LONG_WORDS / 2] = state;
    MPI_Barrier(MPI_COMM_WORLD);
    if (step % 50 == 49 || step + 1 == steps) {
        MPI_Win_unlock_all(shared);
        MPI_Win_free(&shared);
        MPI_Win_free(&created);
        MPI_Comm_free(&node);
    }
}

static char *name_of(const char *stem, int number)
{
    static char names[2][64];
    static int turn;
    snprintf(names[turn = !turn], sizeof *names, "%s.%d.%d", stem, rank, number);
    return names[turn];
}

/* Adds to the number that the file holds, and opens the file anew for that. */
static void count_in(const char *path)
{
    unsigned long long count = 0;
    FILE *file = fopen(path, "r");
    REQUIRE(!file || (fscanf(file, "%llu", &count) == 1 && !fclose(file)));
    mix(count);
    REQUIRE((file = fopen(path, "w")) && fprintf(file, "%llu\n", count + 1) > 0 && !fclose(file));
}

static void use_files(int step)
{
    static FILE *log, *headed, *scratch;
    static int table;
    static MPI_File joint;
    if (!step) {
        REQUIRE((log = fopen(name_of("log", 0), "a")) && (headed = fopen(name_of("headed", 0), "w")) &&
                (scratch = tmpfile()));
        REQUIRE((table = open(name_of("table", 0), O_RDWR | O_CREAT | O_EXCL, 0600)) >= 0 &&
                !ftruncate(table, TABLE_BYTES));
        REQUIRE(!mkdir(name_of("folder", 0), 0700));
        REQUIRE(!MPI_File_open(MPI_COMM_WORLD, "joint", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &joint));
    }
    fprintf(log, "%d %016llx\n", step, (unsigned long long)state);
    fflush(log);
    REQUIRE(!fseek(headed, 0, SEEK_SET) && fprintf(headed, "%8d\n", step) > 0 && !fseek(headed, 0, SEEK_END));
    fprintf(headed, "%d\n", step);
    uint64_t word = 0;
    off_t place = step * 400009L % TABLE_BYTES / 800000 * 800000;
    REQUIRE(pread(table, &word, sizeof word, place) == sizeof word);
    mix(word);
    REQUIRE(pwrite(table, &state, sizeof state, place) == sizeof state);
    REQUIRE(fwrite(&state, sizeof state, 1, scratch) == 1 && !fflush(scratch));
    REQUIRE(pread(fileno(scratch), &word, sizeof word, step / 2 * (off_t)sizeof word) == sizeof word);
    mix(word);
    char inner[96];
    snprintf(inner, sizeof inner, "%s/count", name_of("folder", step));
    count_in(inner);
    REQUIRE(!rename(name_of("folder", step), name_of("folder", step + 1)));
    REQUIRE(!close(open(name_of("made", step), O_WRONLY | O_CREAT | O_EXCL, 0600)));
    REQUIRE(step < 2 || !unlink(name_of("made", step - 2)));
    MPI_Offset own = (step % 7 * size + rank) * (MPI_Offset)sizeof word;
    word = 0;
    REQUIRE(step < 7 || !MPI_File_read_at(joint, own, &word, 1, MPI_UINT64_T, MPI_STATUS_IGNORE));
    mix(word);
    REQUIRE(!MPI_File_write_at_all(joint, own, &state, 1, MPI_UINT64_T, MPI_STATUS_IGNORE));
    if (step + 1 == steps)
        MPI_File_close(&joint);
}

static MPI_Comm thread_comms[THREADS];
static uint64_t thread_sums[THREADS];

/* Holds a recursive mutex throughout, which glibc marks with the thread's id. */
static void *run_thread(void *data)
{
    size_t index = (size_t)((uint64_t *)data - thread_sums);
    pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    REQUIRE(!pthread_mutex_lock(&mutex));
    for (int step = 0; step < steps; step++) {
        uint64_t *own = malloc(1000 * (size_t)(step % 300 + 1));
        *own = thread_sums[index] * 31 + (uint64_t)(step + rank);
        MPI_Allreduce(own, &thread_sums[index], 1, MPI_UINT64_T, MPI_SUM, thread_comms[index]);
        free(own);
        REQUIRE(index ? !usleep((unsigned)pause_us) : !poll(NULL, 0, pause_us / 1000));
        REQUIRE(!pthread_mutex_trylock(&mutex) && !pthread_mutex_unlock(&mutex));
    }
    REQUIRE(!pthread_mutex_unlock(&mutex));
    return NULL;
}

/* What one step writes, the next one reads. */
static void use_event_loop(int step)
{
    static int ends[2], counter, semaphore, loop;
    eventfd_t count = 0;
    if (!step) {
        REQUIRE(!pipe(ends) && (counter = eventfd(0, 0)) >= 0 && (semaphore = eventfd(0, EFD_SEMAPHORE)) >= 0);
        REQUIRE((loop = epoll_create1(0)) >= 0);
        for (int i = 0, fds[] = {ends[0], counter, semaphore}; i < 3; i++)
            REQUIRE(!epoll_ctl(loop, EPOLL_CTL_ADD, fds[i], &(struct epoll_event){EPOLLIN, {.u64 = 1UL << 20 * i}}));
    } else {
        struct epoll_event events[4];
        REQUIRE(epoll_wait(loop, events, 4, 0) == 3);
        mix(events[0].data.u64 + events[1].data.u64 + events[2].data.u64);
        uint64_t words[2];
        REQUIRE(read(ends[0], words, sizeof words) == sizeof *words && !eventfd_read(counter, &count));
        mix(words[0] + count);
        for (int i = 0; i < 3; i++)
            REQUIRE(!eventfd_read(semaphore, &count) && count == 1);
        REQUIRE(!epoll_wait(loop, events, 4, 0));
    }
    REQUIRE(write(ends[1], &state, sizeof state) == sizeof state && !eventfd_write(counter, state / 2 + 1));
    REQUIRE(!eventfd_write(semaphore, 3));
}

static void read_line(void)
{
    unsigned long long number;
    REQUIRE(rank || scanf("%llu", &number) == 1);
    mix(rank ? 0 : number);
}

static void pass_time(void)
{
    static double last;
    double start = MPI_Wtime();
    REQUIRE(start >= last && errno != EINTR);
    if (has("spin"))
        while (MPI_Wtime() - start < pause_us * 1e-6)
            continue;
    else
        REQUIRE(!nanosleep(&(struct timespec){pause_us / 1000000, pause_us % 1000000 * 1000L}, NULL));
    last = MPI_Wtime();
}

static void make_obstacle(void)
{
    int fd = has("mapping") ? open(name_of("mapped", 0), O_RDWR | O_CREAT, 0600) : -1;
    REQUIRE(fd < 0 || mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) != MAP_FAILED);
    REQUIRE(!has("socket") || socket(AF_UNIX, SOCK_STREAM, 0) >= 0);
}

static MPI_Comm spawn(char *program, char *role, int count)
{
    MPI_Comm children;
    char *words[] = {"0", "0", role, NULL};
    MPI_Comm_spawn(program, words, count, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    return children;
}

/* The children's last message is received only after they have ended. */
static void meet_visitors(MPI_Comm other, bool is_child)
{
    static MPI_Comm earlier = MPI_COMM_NULL;
    MPI_Comm all;
    uint64_t sum;
    int agreed = 1;
    if (earlier != MPI_COMM_NULL) {
        if (!rank)
            MPI_Recv(&sum, 1, MPI_UINT64_T, 1, 0, earlier, MPI_STATUS_IGNORE);
        mix(rank ? 0 : sum);
        MPI_Comm_free(&earlier);
    }
    MPI_Intercomm_merge(other, is_child, &all);
    MPI_Allreduce(&state, &sum, 1, MPI_UINT64_T, MPI_SUM, all);
    mix(sum);
    MPIX_Comm_agree(all, &agreed);
    MPI_Comm_free(&all);
    if (is_child && rank == 1)
        MPI_Send(&state, 1, MPI_UINT64_T, 0, 0, other);
    earlier = other;
}

/* A step of the parents and the workers that they spawned at their start. The first worker prints on standard error. */
static void work_together(MPI_Comm other, bool is_child, int step)
{
    static MPI_Comm all, node;
    static MPI_Win shared;
    static uint64_t *own;
    if (!step) {
        MPI_Intercomm_merge(other, is_child, &all);
        MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
        MPI_Win_allocate_shared(sizeof *own, 1, MPI_INFO_NULL, node, &own, &shared);
        REQUIRE(is_child || rank || !MPI_Publish_name("service", MPI_INFO_NULL, "port"));
    }
    *own = state;
    uint64_t sum, *first;
    MPI_Allreduce(&state, &sum, 1, MPI_UINT64_T, MPI_SUM, all);
    int unit;
    MPI_Aint bytes;
    MPI_Win_shared_query(shared, 0, &bytes, &unit, &first);
    uint64_t seen = *first, leaders = state;
    MPI_Bcast(&leaders, 1, MPI_UINT64_T, 0, node);
    REQUIRE(seen == leaders);
    MPI_Barrier(all);
    mix(sum);
    char port[MPI_MAX_PORT_NAME];
    REQUIRE(!is_child || (!MPI_Lookup_name("service", MPI_INFO_NULL, port) && !strcmp(port, "port")));
    if (is_child) {
        count_in(name_of("worked", 0));
        REQUIRE(rank || fprintf(stderr, "worked %d\n", step) > 0);
    }
    if (step + 1 == steps) {
        MPI_Win_free(&shared);
        MPI_Comm_free(&node);
        MPI_Comm_free(&all);
        MPI_Comm_disconnect(&other);
    }
}

static int be_child(MPI_Comm parent)
{
    if (has("visitor"))
        meet_visitors(parent, true);
    else
        MPI_Bcast(&steps, 1, MPI_INT, 0, parent);
    for (int step = 0; step < steps; step++)
        work_together(parent, true, step);
    return MPI_Finalize();
}

/* The helper is given no environment. */
static void run_helper(void)
{
    pid_t child;
    int status;
    char *words[] = {"sh", "-c", "echo line >>helped", NULL};
    REQUIRE(!posix_spawn(&child, "/bin/sh", NULL, NULL, words, (char *[]){NULL}));
    REQUIRE(waitpid(child, &status, 0) == child && !status);
}

int main(int argc, char **argv)
{
    int provided;
    pthread_t threads[THREADS];
    MPI_Comm other;
    if (argc < 3)
        return 2;
    steps = (int)strtol(argv[1], NULL, 10);
    pause_us = (int)strtol(argv[2], NULL, 10);
    features = argv + 3;
    MPI_Init_thread(NULL, NULL, has("threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    state = (uint64_t)rank;
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL)
        return be_child(other);
    if (has("workers"))
        MPI_Bcast(&steps, 1, MPI_INT, rank ? MPI_PROC_NULL : MPI_ROOT, other = spawn(argv[0], "worker", 3));
    if (rank == size - 1)
        make_obstacle();
    int thread_count = has("threads") ? THREADS : 0;
    for (int i = 0; i < thread_count; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &thread_comms[i]);
        REQUIRE(!pthread_create(&threads[i], NULL, run_thread, &thread_sums[i]));
    }
    for (int step = 0; step < steps && (!rank || !has("alone")); step++) {
        if (!has("alone"))
            exchange(step);
        if (has("windows"))
            use_windows(step);
        if (has("files"))
            use_files(step);
        if (has("events"))
            use_event_loop(step);
        if (has("workers"))
            work_together(other, false, step);
        if (has("visitors") && step % 10 == 3)
            meet_visitors(spawn(argv[0], "visitor", 2), false);
        if (has("helper") && !rank && step % 10 == 0)
            run_helper();
        if (has("input"))
            read_line();
        pass_time();
        if (!rank)
            printf("step %d: %016llx\n", step, (unsigned long long)state);
    }
    for (int i = 0; i < thread_count; i++) {
        REQUIRE(!pthread_join(threads[i], NULL));
        mix(thread_sums[i]);
    }
    if (has("spawn"))
        meet_visitors(spawn(argv[0], "visitor", 2), false);
    if (!rank)
        printf("result %016llx\n", (unsigned long long)state);
    return MPI_Finalize();
}
