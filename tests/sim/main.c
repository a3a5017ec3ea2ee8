/* The simulator. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/sim/scenarios.h"
#include "tests/sim/world.h"

int main(int argc, char **argv)
{
    uint64_t number = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    if (argc == 4 && !strcmp(argv[1], "seeds")) {
        uint64_t count = strtoull(argv[3], NULL, 10);
        for (uint64_t seed = number; seed < number + count; seed++)
            run_seed(seed);
        printf("%" PRIu64 " seeds passed\n", count);
    } else if (argc == 3 && !strcmp(argv[1], "replay")) {
        world.verbose = true;
        run_seed(number);
    } else if (argc == 3 && !strcmp(argv[1], "scale") && number >= 3 && number <= 1000000) {
        run_at_scale((int)number);
    } else if (argc == 3 && !strcmp(argv[1], "job") && number >= 4 && number <= 80000) {
        run_large_job((int)number);
    } else {
        fprintf(stderr, "usage: sim seeds FIRST COUNT | sim replay SEED | sim scale NODES | sim job NODES\n");
        return 2;
    }
    return 0;
}
