/* For a program that runs over UCX, which keeps pointers in memory that it maps itself, where the leak checker does not
 * look. */
#pragma once

const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libucs.so\nleak:libfabric.so";
}

const char *__lsan_default_options(void);
const char *__lsan_default_options(void)
{
    /* GCC 12 can misjudge the thread-local data of a library that was loaded later, and then crashes in its scan. */
    return "print_suppressions=0:intercept_tls_get_addr=0";
}
