#include "proto/layout/control_block.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

void hf_futex_wait(_Atomic uint32_t *word, uint32_t expected, const struct timespec *timeout)
{
    syscall(SYS_futex, word, FUTEX_WAIT, expected, timeout, NULL, 0);
}

void hf_futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void hf_mailbox_wake(struct hf_control_block *control_block, uint32_t mailbox, const int doorbells[HF_DOORBELLS])
{
    _Atomic uint32_t *sleep = &control_block->mailboxes[mailbox].sleep;
    uint32_t how = atomic_exchange(sleep, HF_AWAKE);
    if (how == HF_ASLEEP_ON_FUTEX)
        hf_futex_wake(sleep);
    else if (how == HF_ASLEEP_ON_DOORBELL)
        eventfd_write(doorbells[mailbox % HF_DOORBELLS], 1);
}

void hf_mailbox_wake_surely(struct hf_control_block *control_block, uint32_t mailbox, const int doorbells[HF_DOORBELLS])
{
    atomic_store(&control_block->mailboxes[mailbox].sleep, HF_AWAKE);
    hf_futex_wake(&control_block->mailboxes[mailbox].sleep);
    eventfd_write(doorbells[mailbox % HF_DOORBELLS], 1);
}
