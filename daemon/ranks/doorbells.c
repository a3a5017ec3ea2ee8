#include "daemon/ranks/doorbells.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>

#include "daemon/base/daemon.h"

enum { ALARM_US = 10 * 1000 };

static bool armed;

static void interrupt(HF_UNUSED int number)
{
}

/* Starts or stops the SIGALRM timer that interrupts a blocked write to a doorbell. The timer repeats, in case it first
 * fires before the write begins. The signal reaches the writer because that is the main thread, which Linux prefers as
 * long as it has not blocked the signal. */
static void set_alarm(bool wanted)
{
    static bool handled;
    if (wanted == armed)
        return;
    if (!handled)
        handled = !sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    const struct timeval period = {.tv_usec = wanted ? ALARM_US : 0};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
    armed = wanted;
}

bool hf_doorbell_ring(struct hf_control_block *control_block, uint32_t mailbox, const int doorbells[HF_DOORBELLS],
                      bool surely)
{
    set_alarm(hf_daemon.is_standing);
    errno = 0;
    (surely ? hf_mailbox_wake_surely : hf_mailbox_wake)(control_block, mailbox, doorbells);
    return errno != EINTR;
}

void hf_doorbells_rest(void)
{
    set_alarm(false);
}
