/* A receiver settles on the faster way for long messages, and follows a change. */
#include "libmpi/message/trials.h"
#include "tests/support/unit.h"

enum { MESSAGES = 10000 };

static uint64_t now_ns;

static uint64_t clock_ns(void)
{
    return now_ns;
}

static bool pulls_one(uint64_t bytes, uint64_t ring_ns, uint64_t pull_ns)
{
    bool pulls = hf_trials_choose(hf_trials_for(1, bytes), bytes, clock_ns) == HF_BY_PULL;
    now_ns += pulls ? pull_ns : ring_ns;
    return pulls;
}

static int pulls_among_messages(uint64_t bytes, uint64_t ring_ns, uint64_t pull_ns)
{
    int pulls = 0;
    for (int i = 0; i < MESSAGES; i++)
        pulls += pulls_one(bytes, ring_ns, pull_ns);
    return pulls;
}

START_TEST(steps_of_several_messages_and_one_hiccup_do_not_mislead)
{
    static const int per_step[] = {1, 2, 3, 4, 6, 8};
    int pulls = 0;
    for (int i = 0; i < MESSAGES; i++) {
        now_ns += (i % per_step[_i] ? 0 : 10000000) + (i == 20 ? 1000000000 : 0);
        pulls += pulls_one((uint64_t)HF_MIB << (_i + 2), 50000, 100000);
    }
    ck_assert_int_lt(pulls, MESSAGES / 40);
}
END_TEST

START_TEST(the_faster_way_takes_nearly_all)
{
    ck_assert_int_lt(pulls_among_messages(HF_MIB, 50000, 100000), MESSAGES / 15);
    ck_assert_int_gt(pulls_among_messages(HF_MIB, 200000, 100000), MESSAGES - MESSAGES / 15);
    ck_assert_int_lt(pulls_among_messages(HF_MIB, 50000, 100000), MESSAGES / 15);
}
END_TEST

START_TEST(sizes_are_judged_apart)
{
    ck_assert_ptr_ne(hf_trials_for(1, HF_MIB), hf_trials_for(1, (uint64_t)4 * HF_MIB));
    ck_assert_ptr_eq(hf_trials_for(1, 0), hf_trials_for(1, HF_KIB));
    ck_assert_ptr_eq(hf_trials_for(1, UINT64_MAX), hf_trials_for(1, UINT64_MAX / 4));
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("trials");
    tcase_add_test(cases, the_faster_way_takes_nearly_all);
    tcase_add_loop_test(cases, steps_of_several_messages_and_one_hiccup_do_not_mislead, 0, 6);
    tcase_add_test(cases, sizes_are_judged_apart);
    return run_cases("trials", cases);
}
