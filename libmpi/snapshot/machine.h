/* The parts of snapshots that depend on the processor. Only x86-64 is supported. */
#pragma once

#include <signal.h>

#include "proto/base/util.h"

struct hf_span {
    uintptr_t start, end;
};

static inline bool hf_spans_overlap(struct hf_span one, struct hf_span other)
{
    return one.start < other.end && other.start < one.end;
}

extern const bool hf_machine_is_known;

/* The end of the default user address space. The kernel maps higher addresses only for a process that asks for them. */
extern const uintptr_t hf_address_space_end;

/* The processor's instruction sets. A running program may have chosen code that uses any of them, so it can be restored
 * only on a processor that has them all. */
struct hf_cpu {
    uint32_t features[8];
};

struct hf_cpu hf_cpu_features(void);

/* Trims a restored signal frame to the register sets that this processor has. If the frame were too large, the kernel
 * would silently restore only the x87 and SSE registers. */
void hf_context_fit(void *context);

/* The registers of a thread that a signal has interrupted. */
struct hf_registers {
    uintptr_t pc, sp;
    long *result, *arguments[6];
};

struct hf_registers hf_registers_of(void *context);

/* Returns the number of the system call that has just returned to `pc`, by decoding the instructions before `pc`.
 * Returns -1 if they do not show the number. */
long hf_call_before(uintptr_t pc);
void hf_call_again(void *context, long number);

/* The kernel's struct sigaction. */
struct hf_signal_action {
    void (*handler)(int number, siginfo_t *info, void *context);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

struct hf_signal_action hf_signal_action_for(void (*handler)(int number, siginfo_t *info, void *context));

uintptr_t hf_thread_pointer(void);

/* Writes a jump to `target` at `code`, in at most 16 bytes. */
void hf_write_jump(void *code, uintptr_t target);

/* A script is a list of system calls that runs without a stack or any library, so that it can replace all memory. If a
 * call fails, the process exits with HF_SCRIPT_FAILED. */
struct hf_script_step {
    long number, arguments[6];
};

enum { HF_SCRIPT_CODE_BYTES = 4096, HF_SCRIPT_FAILED = 125 };

struct hf_script_step hf_step_to_set_thread_pointer(uintptr_t pointer);

/* Returns a script's last step, which calls `function` with `argument` on the stack that ends at `stack_end`. */
struct hf_script_step hf_last_step(uintptr_t function, const void *argument, void *stack_end);

/* Copies the script interpreter to `code`. The caller makes it executable, and calls it with the array of steps. */
void hf_script_install(void *code);
