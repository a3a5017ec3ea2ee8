#include "daemon/ranks/thread_count.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/processors.h"
#include "proto/base/util.h"

/* Returns the number of threads that a value of OMP_NUM_THREADS asks for, or 0 if it is not a number. A list is for
 * nested parallel regions: with "4,2", each of 4 threads starts 2, which gives 8. */
static uint64_t parse(const char *list)
{
    uint64_t product = 0;
    for (char *end;; list = end + 1) {
        long count = strtol(list, &end, 10);
        end += strspn(end, " \t\r");
        if (count < 1 || (*end && *end != ','))
            return product;
        product = HF_MIN(HF_MAX(product, 1) * (uint64_t)HF_MIN(count, HF_PROCESSOR_LIMIT), HF_PROCESSOR_LIMIT);
        if (!*end)
            return product;
    }
}

static uint64_t count_in(const Hf__App *app, const char *prefix)
{
    for (size_t i = 0; i < app->n_environment; i++)
        if (*app->environment[i] == *prefix && !strncmp(app->environment[i], prefix, strlen(prefix)))
            return parse(app->environment[i] + strlen(prefix));
    return 0;
}

uint32_t hf_thread_count(const Hf__App *app)
{
    /* Each of these variables overrides OMP_NUM_THREADS for one math library, so the largest count is what a rank
     * needs. */
    static const char *const libraries[] = {"MKL_NUM_THREADS=", "OPENBLAS_NUM_THREADS=", "BLIS_NUM_THREADS="};
    uint64_t count = count_in(app, "OMP_NUM_THREADS="), limit = count ? count_in(app, "OMP_THREAD_LIMIT=") : 0;
    if (limit)
        count = HF_MIN(count, limit);
    for (size_t i = 0; i < HF_COUNT_OF(libraries); i++) {
        uint64_t own = count_in(app, libraries[i]);
        count = HF_MAX(count, own);
    }
    return (uint32_t)HF_MAX(count, 1);
}
