#include "libmpi/bindings/common/closure.h"

#include <pthread.h>
#include <string.h>

#include "proto/base/map.h"

struct hf_closure *hf_closure_keep(struct hf_closure closure)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct hf_map kept;
    uint64_t key = (uintptr_t)closure.state;
    for (size_t i = 0; i < HF_COUNT_OF(closure.functions); i++)
        key = hf_hash_add(key, (uintptr_t)closure.functions[i]);
    pthread_mutex_lock(&lock);
    struct hf_closure *found;
    while ((found = hf_map_get(&kept, key)) && memcmp(found, &closure, sizeof closure))
        key++;
    if (!found) {
        found = hf_duplicate(&closure, sizeof closure);
        hf_map_put(&kept, key, found);
    }
    pthread_mutex_unlock(&lock);
    return found;
}
