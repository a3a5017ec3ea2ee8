/* What every fuzz target runs in. The product keeps its state in static variables and exits on bad input, so each input
 * starts from a copy of those variables, and whatever it allocated or opened is taken back. The build turns the
 * product's calls of each function NAME into calls of `sandboxed_NAME`, where that exists. So it has a clock that
 * stands still, a folder of its own, and no way to reach another process, another file or the network. */
#pragma once

#include <assert.h>

#include "proto/base/util.h"

struct fuzz_input {
    const uint8_t *bytes;
    size_t size;
};

/* Each target defines this. */
void fuzz_run(struct fuzz_input input);

/* And it may define these. The first is called once, and what it does lasts. */
void fuzz_prepare(void);
void fuzz_signalled(int pid, int number);
/* Returns whether it takes `fd`, which is the far end of the connection. */
bool fuzz_dialled(uint16_t port, int fd);

/* Ends this input's run, as exit does. */
_Noreturn void fuzz_stop(void);

/* For input that asks for something huge and within the product's limits. */
void fuzz_stop_after_allocations(size_t count);

/* Fails if memory is allocated that the static variables do not lead to. */
void fuzz_check_for_leaks(void);

void fuzz_pass_time(uint64_t ms);
void fuzz_restart_time(void);

/* Random numbers are a count, from 1 again after this. */
void fuzz_restart_randomness(void);

/* In the target's folder, which is the current one. */
void fuzz_write_file(const char *path, struct fuzz_input contents);

/* 0 when there are no bytes left. */
static inline uint8_t fuzz_take_byte(struct fuzz_input *input)
{
    return input->size ? (input->size--, *input->bytes++) : 0;
}

static inline struct fuzz_input fuzz_take(struct fuzz_input *input, size_t most)
{
    struct fuzz_input taken = {input->bytes, HF_MIN(most, input->size)};
    input->bytes += taken.size;
    input->size -= taken.size;
    return taken;
}
