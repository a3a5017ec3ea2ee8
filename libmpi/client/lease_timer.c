#include "libmpi/client/lease_timer.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libmpi/base/state.h"

/* A sequence of STEPS io_uring requests waits for the lease to end, and then stops this process. An io_uring chain
 * cannot loop, so the sequence is queued ROUNDS times. One repetition is used up each time that the lease ends before
 * the daemon has paused the rank. */
enum { ROUNDS = 32, STEPS = 4, REQUESTS = ROUNDS * STEPS };

enum { TIMER, STOP_PIPE, STOPS, FILES };

/* Opens a pipe that sends SIGSTOP to this process whenever it is written to. A single read-write descriptor serves as
 * both ends, because with two, closing one would send the signal too. */
static int open_stop_pipe(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return -1;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    close(ends[0]);
    close(ends[1]);
    /* Stop the whole process group if the daemon created that group, and otherwise only this process, since the daemon
     * sends SIGCONT only to groups that it created. */
    pid_t group = hf_state.mailbox->process_group, owner = group && group == getpgrp() ? -group : getpid();
    if (fd < 0 ||
        !(fcntl(fd, F_SETOWN, owner) || fcntl(fd, F_SETSIG, SIGSTOP) || fcntl(fd, F_SETFL, O_ASYNC | O_NONBLOCK)))
        return fd;
    close(fd);
    return -1;
}

static void fill_round(struct io_uring_sqe *steps)
{
    static const uint64_t one = 1;
    static const struct timespec until_stopped = {.tv_nsec = 2000000};
    struct io_uring_sqe add_one = {.opcode = IORING_OP_WRITE, .addr = (uintptr_t)&one, .len = sizeof one};
    steps[0] = (struct io_uring_sqe){.opcode = IORING_OP_POLL_ADD, .fd = TIMER, .poll_events = POLLIN};
    steps[1] = steps[2] = add_one;
    steps[1].fd = STOP_PIPE;
    steps[2].fd = STOPS;
    steps[0].flags = steps[1].flags = steps[2].flags = IOSQE_FIXED_FILE | IOSQE_IO_LINK;
    /* Delay the next repetition of these steps until SIGSTOP has taken effect. Otherwise that repetition would see the
     * timer still expired and be used up at once, instead of waiting for the timer after SIGCONT. */
    steps[3] = (struct io_uring_sqe){
        .opcode = IORING_OP_TIMEOUT, .flags = IOSQE_IO_HARDLINK, .addr = (uintptr_t)&until_stopped, .len = 1};
}

/* Submits all ROUNDS repetitions as one chain of requests. The submission queue is deliberately left mapped, which
 * keeps the io_uring alive even if the program closes every descriptor. */
static void submit_chain(int ring, const struct io_uring_params *layout)
{
    size_t queue_bytes = layout->sq_off.array + REQUESTS * sizeof(uint32_t);
    size_t request_bytes = REQUESTS * sizeof(struct io_uring_sqe);
    char *queue = mmap(NULL, queue_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    if (queue == MAP_FAILED)
        return;
    madvise(queue, queue_bytes, MADV_DONTFORK);
    struct io_uring_sqe *requests =
        mmap(NULL, request_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    if (requests == MAP_FAILED)
        return;
    uint32_t *order = (uint32_t *)(void *)(queue + layout->sq_off.array);
    for (uint32_t i = 0; i < REQUESTS; i++)
        order[i] = i;
    for (size_t round = 0; round < ROUNDS; round++)
        fill_round(requests + round * STEPS);
    requests[REQUESTS - 1].flags = 0;
    atomic_store((_Atomic uint32_t *)(void *)(queue + layout->sq_off.tail), REQUESTS);
    syscall(SYS_io_uring_enter, ring, REQUESTS, 0, 0, NULL, 0);
    munmap(requests, request_bytes);
}

void hf_lease_timer_arm(int timer, int stops)
{
    /* Set nothing up if the daemon listens on no TCP port: it is then its cluster's only node, and cannot be
     * evicted. */
    bool evictable = *hf_state.welcome->listen_address;
    struct io_uring_params layout = {0};
    int ring = evictable ? (int)syscall(SYS_io_uring_setup, REQUESTS, &layout) : -1;
    int files[FILES] = {[TIMER] = timer, [STOP_PIPE] = ring < 0 ? -1 : open_stop_pipe(), [STOPS] = stops};
    if (files[STOP_PIPE] >= 0 && !syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES, files, FILES))
        submit_chain(ring, &layout);
    for (int i = 0; i < FILES; i++)
        if (files[i] >= 0)
            close(files[i]);
    if (ring >= 0)
        close(ring);
}
