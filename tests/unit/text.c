/* Text for people. */
#include "proto/base/text.h"

#include "tests/support/unit.h"

static const struct {
    uint64_t ms;
    const char *text;
} durations[] = {
    {0, "0 ms"},
    {999, "999 ms"},
    {1000, "1 s"},
    {59999, "59 s"},
    {60000, "1 min 0 s"},
    {3599000, "59 min 59 s"},
    {3600000, "1 h 0 min"},
    {86399000, "23 h 59 min"},
    {187200000, "2 d 4 h"},
    {8640000000, "100 d 0 h"},
};

START_TEST(a_duration_has_its_two_largest_units)
{
    struct hf_duration duration = hf_duration_of(durations[_i].ms);
    ck_assert_str_eq(duration.text, durations[_i].text);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("durations");
    tcase_add_loop_test(cases, a_duration_has_its_two_largest_units, 0, HF_COUNT_OF(durations));
    return run_cases("text", cases);
}
