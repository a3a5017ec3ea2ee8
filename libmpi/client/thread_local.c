#include "libmpi/client/thread_local.h"

#include <link.h>
#include <pthread.h>

#include "libmpi/base/object.h"

static int add_bytes(struct dl_phdr_info *object, HF_UNUSED size_t size, void *total)
{
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz + 2 * object->dlpi_phdr[i].p_align;
    return 0;
}

size_t hf_thread_local_bytes(void)
{
    size_t total = 0;
    dl_iterate_phdr(add_bytes, &total);
    return total;
}

/* UCX and libfabric start their threads with the default stack, of which only a few pages may be left. */
HF_AT_LOAD static void enlarge_default_stack(void)
{
    pthread_attr_t attributes;
    size_t bytes = 0, taken = hf_thread_local_bytes();
    if (pthread_getattr_default_np(&attributes))
        return;
    pthread_attr_getstacksize(&attributes, &bytes);
    if (taken > bytes / 2 && !pthread_attr_setstacksize(&attributes, bytes + taken))
        pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}
