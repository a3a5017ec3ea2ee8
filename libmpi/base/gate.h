/* The gate keeps the program's threads out of the library while a snapshot is taken. A thread is "inside the gate" from
 * hf_lock to hf_unlock, even in a program for which those calls take no mutex. Once every thread is outside, the
 * library's state is consistent and the progress thread may poll. Entering costs no atomic instruction, because the
 * progress thread asks each thread by a signal whether it is inside. */
#pragma once

#include <stdatomic.h>

#include "proto/base/util.h"

extern _Thread_local volatile unsigned hf_gate_depth __attribute__((tls_model("initial-exec"), visibility("hidden")));
extern _Atomic uint32_t hf_gate_is_closed __attribute__((visibility("hidden")));

void hf_gate_wait(void) __attribute__((cold));

static inline void hf_gate_enter(void)
{
    hf_gate_depth++;
    atomic_signal_fence(memory_order_seq_cst);
    if (HF_UNLIKELY(atomic_load_explicit(&hf_gate_is_closed, memory_order_acquire)))
        hf_gate_wait();
}

static inline void hf_gate_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    hf_gate_depth--;
}

/* The progress thread closes and opens the gate with these. That thread can still enter while the gate is closed. */
void hf_gate_close(void);
void hf_gate_open(void);
