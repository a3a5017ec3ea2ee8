#include "libmpi/snapshot/process.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libmpi/base/state.h"
#include "libmpi/snapshot/proc_fs.h"

static const int kept_limits[] = {RLIMIT_STACK, RLIMIT_NOFILE, RLIMIT_CORE};

static struct hf_signal_action actions[NSIG];
static struct itimerval timers[ITIMER_PROF + 1];
static struct rlimit limits[HF_COUNT_OF(kept_limits)];
static mode_t mask;
static uint64_t noted_ns;

static void read_layout(struct prctl_mm_map *layout)
{
    /* The fields of /proc/self/stat, as proc(5) numbers them. */
    enum { STATE = 3, CODE = 26, STACK = 28, DATA = 45, HEAP = 47, ARGUMENTS = 48, ENVIRONMENT = 50, FIELDS = 52 };
    char text[1024];
    uint64_t fields[FIELDS] = {0};
    hf_read_own(text, sizeof text, "stat");
    char *at = strrchr(text, ')');
    for (int i = STATE; at && i < FIELDS && (at = strchr(at + 1, ' ')); i++)
        fields[i] = strtoull(at, NULL, 10);
    *layout = (struct prctl_mm_map){.start_code = fields[CODE],
                                    .end_code = fields[CODE + 1],
                                    .start_data = fields[DATA],
                                    .end_data = fields[DATA + 1],
                                    .start_brk = fields[HEAP],
                                    .brk = (uint64_t)syscall(SYS_brk, 0),
                                    .start_stack = fields[STACK],
                                    .arg_start = fields[ARGUMENTS],
                                    .arg_end = fields[ARGUMENTS + 1],
                                    .env_start = fields[ENVIRONMENT],
                                    .env_end = fields[ENVIRONMENT + 1],
                                    .exe_fd = UINT32_MAX};
}

const char *hf_process_note(struct hf_image_header *header)
{
    char text[16];
    if (hf_read_own(text, sizeof text, "timers"))
        return "has a timer from timer_create";
    if (prctl(PR_SET_MM, PR_SET_MM_MAP_SIZE, &(unsigned){0}, 0, 0))
        return "runs on a kernel without CONFIG_CHECKPOINT_RESTORE";
    struct hf_process_layout *layout = &header->layout;
    read_layout(&layout->map);
    layout->map.auxv_size =
        (uint32_t)hf_read_own((char *)layout->auxiliary_vector, sizeof layout->auxiliary_vector, "auxv");
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, NULL, &actions[number], sizeof actions->mask);
    for (int which = 0; which < (int)HF_COUNT_OF(timers); which++)
        getitimer(which, &timers[which]);
    for (size_t i = 0; i < HF_COUNT_OF(limits); i++)
        getrlimit(kept_limits[i], &limits[i]);
    umask(mask = umask(0));
    noted_ns = hf_now_ns();
    return NULL;
}

bool hf_process_has_children(void)
{
    return !waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL);
}

void hf_process_restore(void)
{
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, &actions[number], NULL, sizeof actions->mask);
    for (int which = 0; which < (int)HF_COUNT_OF(timers); which++)
        setitimer(which, &timers[which], NULL);
    for (size_t i = 0; i < HF_COUNT_OF(limits); i++) {
        struct rlimit limit;
        getrlimit(kept_limits[i], &limit);
        limit.rlim_cur = HF_MIN(limits[i].rlim_cur, limit.rlim_max);
        setrlimit(kept_limits[i], &limit);
    }
    umask(mask);
    hf_state.wtime_shift_ns += (int64_t)(noted_ns - hf_now_ns());
}
