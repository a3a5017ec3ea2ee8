/* The count of restarts, over times that no test of a whole job can wait for. */
#include <signal.h>

#include "daemon/record/restart.h"
#include "proto/wire/message.h"
#include "tests/support/unit.h"

enum { LIMIT = 3, MOST_FAILURES = 1000, DAY_MS = 24 * 3600 * 1000 };

static uint32_t restarts_for_a_failure_a_day(const Hf__Span *state)
{
    Hf__JobSpec *spec = HF_MESSAGE(JobSpec, job_spec, .policy = HF__POLICY__POLICY_RESTART, .max_restarts = LIMIT);
    struct hf_step step = {
        .record = HF_MESSAGE(Record, record, .spec = spec, .recoveries = HF_MESSAGE(Recoveries, recoveries, ))};
    struct hf_proc failed = {.count = 1, .state = state};
    uint32_t count = 0;
    for (; count < MOST_FAILURES && hf_recovery_is_allowed(step.record, failed, step.time_ms += DAY_MS); count++)
        hf_recovery_count(&step, failed);
    return count;
}

START_TEST(the_same_crash_ends_the_job_however_late_it_comes)
{
    ck_assert_uint_eq(restarts_for_a_failure_a_day(&(Hf__Span){.lost = true, .exited = true, .signal = SIGABRT}),
                      LIMIT);
}
END_TEST

START_TEST(nodes_that_are_lost_now_and_then_never_do)
{
    ck_assert_uint_eq(restarts_for_a_failure_a_day(&(Hf__Span){.lost = true, .node_lost = true}), MOST_FAILURES);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("count");
    tcase_add_test(cases, the_same_crash_ends_the_job_however_late_it_comes);
    tcase_add_test(cases, nodes_that_are_lost_now_and_then_never_do);
    return run_cases("recoveries", cases);
}
