#include "proto/board.h"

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

void hf_board_wake(struct hf_board *board, uint32_t seat, const int doorbells[HF_DOORBELLS])
{
    _Atomic uint32_t *sleep = &board->seats[seat].sleep;
    uint32_t how = atomic_exchange(sleep, HF_AWAKE);
    if (how == HF_ASLEEP_ON_FUTEX)
        hf_futex_wake(sleep);
    else if (how == HF_ASLEEP_ON_DOORBELL)
        eventfd_write(doorbells[seat % HF_DOORBELLS], 1);
}

void hf_board_wake_surely(struct hf_board *board, uint32_t seat, const int doorbells[HF_DOORBELLS])
{
    atomic_store(&board->seats[seat].sleep, HF_AWAKE);
    hf_futex_wake(&board->seats[seat].sleep);
    eventfd_write(doorbells[seat % HF_DOORBELLS], 1);
}
