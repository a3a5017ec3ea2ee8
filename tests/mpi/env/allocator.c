// RUN: -n 1
/* MPI_Init leaves the program's allocator alone: large blocks are still mapped, and go back to the system when freed.
 */
#include <malloc.h>

#include "tests/support/check.h"

int main(void)
{
    CHECK_OK(MPI_Init(NULL, NULL));
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    size_t mapped = mallinfo2().hblks;
    void *volatile block = malloc(8 << 20);
    CHECK_EQUAL(mallinfo2().hblks, mapped + 1);
    free(block);
#endif
    return finish();
}
