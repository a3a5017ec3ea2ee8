#include "proto/loop/thread_stacks.h"

#include <pthread.h>
#include <sys/resource.h>

#include "proto/base/util.h"

enum { STACK_BYTES = 8 * HF_MIB };

void hf_thread_stacks_bound(void (*start_pool)(void))
{
    struct rlimit limit;
    /* Nothing needs doing if the limit is small, or is unlimited, for which glibc and libuv choose a small default. */
    if (getrlimit(RLIMIT_STACK, &limit) || limit.rlim_cur == RLIM_INFINITY || limit.rlim_cur <= STACK_BYTES)
        return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    if (!start_pool)
        return;
    setrlimit(RLIMIT_STACK, &(struct rlimit){STACK_BYTES, limit.rlim_max});
    start_pool();
    setrlimit(RLIMIT_STACK, &limit);
}
