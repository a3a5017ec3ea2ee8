/* MPI_Dims_create picks the factorization with the least difference between its largest and smallest factor. A tie goes
 * to the one with the greater smallest factor, then the greater second smallest, and so on. */
#include <limits.h>
#include <string.h>

#include "libmpi/comm/topologies.h"

/* Upper bounds on the number of prime factors, and of divisors, that an int can have. */
enum { MOST_FACTORS = 31, MOST_DIVISORS = 1600 };

struct search {
    int divisors[MOST_DIVISORS], divisor_count; /* ascending */
    int primes[MOST_FACTORS], prime_count;      /* ascending */
    int length;
    int trial[MOST_FACTORS], best[MOST_FACTORS]; /* descending */
    int best_spread;
};

static void list_divisors(struct search *search, int number)
{
    for (int divisor = 1; divisor <= number / divisor; divisor++)
        if (number % divisor == 0)
            search->divisors[search->divisor_count++] = divisor;
    for (int i = search->divisor_count; i--;)
        if (number / search->divisors[i] != search->divisors[i])
            search->divisors[search->divisor_count++] = number / search->divisors[i];
    for (int i = 1, rest = number; i < search->divisor_count; i++)
        for (; rest % search->divisors[i] == 0; rest /= search->divisors[i])
            search->primes[search->prime_count++] = search->divisors[i];
}

/* `base` to the power `exponent`, or some value above INT_MAX if it is larger than that. */
static int64_t power(int64_t base, int exponent)
{
    int64_t result = 1;
    while (exponent-- && result <= INT_MAX)
        result *= base;
    return result;
}

static int largest_prime_of(const struct search *search, int number)
{
    for (int i = search->prime_count; i--;)
        if (number % search->primes[i] == 0)
            return search->primes[i];
    return 1;
}

static void keep_if_better(struct search *search)
{
    int at = search->length - 1, spread = search->trial[0] - search->trial[at];
    while (at && search->trial[at] == search->best[at])
        at--;
    if (spread < search->best_spread || (spread == search->best_spread && search->trial[at] > search->best[at])) {
        search->best_spread = spread;
        memcpy(search->best, search->trial, sizeof search->best);
    }
}

/* Tries every way to fill `trial`, from index `at` on, with descending factors whose product is `rest`. */
static void extend(struct search *search, int at, int rest)
{
    int left = search->length - at, lowest = largest_prime_of(search, rest);
    if (!left) {
        keep_if_better(search);
        return;
    }
    for (int i = 0; i < search->divisor_count && search->divisors[i] <= (at ? search->trial[at - 1] : rest); i++) {
        int factor = search->trial[at] = search->divisors[i];
        if (factor < lowest || rest % factor || power(factor, left) < rest)
            continue;
        /* Stop if the remaining factors cannot all be at least `needed`. A smaller one would make the difference
         * between the largest and smallest factor worse than the best so far. */
        int needed = HF_MAX(search->trial[0] - search->best_spread, 1);
        if (power(needed, left - 1) > rest / factor)
            return;
        extend(search, at + 1, rest / factor);
    }
}

int hf_dims_create(int nodes, int count, int dims[])
{
    if (nodes < 1)
        return hf_bad_value(MPI_ERR_ARG, "nnodes", nodes, "at least 1");
    if (count < 0)
        return hf_bad_value(MPI_ERR_DIMS, "ndims", count, "at least 0");
    int rest = nodes, free_count = 0;
    for (int i = 0; i < count; i++) {
        if (dims[i] < 0)
            return hf_bad_value(MPI_ERR_DIMS, "an element of dims", dims[i], "at least 0");
        if (dims[i] && rest % dims[i])
            return hf_fail(MPI_ERR_DIMS, "nnodes is %d, which the given dims do not divide", nodes);
        rest /= HF_MAX(dims[i], 1);
        free_count += !dims[i];
    }
    if (!free_count)
        return rest == 1 ? MPI_SUCCESS : hf_fail(MPI_ERR_DIMS, "nnodes is %d, but dims make %d", nodes, nodes / rest);
    struct search search = {.length = HF_MIN(free_count, MOST_FACTORS), .best_spread = INT_MAX};
    list_divisors(&search, rest);
    extend(&search, 0, rest);
    for (int i = 0, used = 0; i < count; i++)
        if (!dims[i])
            dims[i] = used < search.length ? search.best[used++] : 1;
    return MPI_SUCCESS;
}
