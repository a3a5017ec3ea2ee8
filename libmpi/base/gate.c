#include "libmpi/base/gate.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libmpi/base/lock.h"

_Thread_local volatile unsigned hf_gate_depth;
_Atomic uint32_t hf_gate_is_closed;

static pthread_t keeper;

void hf_gate_wait(void)
{
    if (hf_gate_depth > 1 || hf_lock_is_held() || pthread_equal(pthread_self(), keeper))
        return;
    while (hf_gate_is_closed && !hf_state.is_forked_child) {
        hf_gate_depth = 0;
        syscall(SYS_futex, &hf_gate_is_closed, FUTEX_WAIT_PRIVATE, 1, NULL);
        hf_gate_depth = 1;
        atomic_signal_fence(memory_order_seq_cst);
    }
}

void hf_gate_close(void)
{
    keeper = pthread_self();
    hf_gate_is_closed = 1;
}

void hf_gate_open(void)
{
    hf_gate_is_closed = 0;
    syscall(SYS_futex, &hf_gate_is_closed, FUTEX_WAKE_PRIVATE, INT_MAX);
}
