/* Names and numbers, folded into ranges and back. */
#include "proto/cli/ranges.h"

#include <stdlib.h>

#include "tests/support/unit.h"

static const struct {
    const char *typed, *folded;
    size_t count;
} lists[] = {
    {"n1", "n1", 1},
    {"n[3,1-2],login,n2", "login,n[1-3]", 5},
    {"n[08-11]", "n[08-11]", 4},
    {"n[8-11].lab,n12.lab", "n[8-12].lab", 5},
    {"n[1-2],n[01-02]", "n[1-2,01-02]", 4},
};

START_TEST(names_fold_to_one_form)
{
    char **names = NULL;
    size_t count = 0;
    hf_unfold_names(lists[_i].typed, &names, &count);
    ck_assert_uint_eq(count, lists[_i].count);
    char *folded = hf_fold_names((const char **)names, count);
    ck_assert_str_eq(folded, lists[_i].folded);
    free(folded);
    while (count)
        free(names[--count]);
    free(names);
}
END_TEST

START_TEST(numbers_fold_in_any_order_and_with_a_mark)
{
    struct hf_buffer buffer = {0};
    hf_append_ranges(&buffer, "", NULL, 0);
    hf_append_ranges(&buffer, "", (uint32_t[]){8, 2, 0, 1, 2}, 5);
    hf_append_ranges(&buffer, "p", (uint32_t[]){10, 9, UINT32_MAX}, 3);
    char *text = hf_buffer_to_text(&buffer);
    ck_assert_str_eq(text, "0-2,8,p9-p10,p4294967295");
    free(text);
}
END_TEST

static void print_name(void *buffer, const char *name)
{
    hf_buffer_print(buffer, "%s ", name);
}

START_TEST(only_the_first_range_expands)
{
    struct hf_buffer buffer = {0};
    ck_assert_ptr_null(hf_expand_range("r[09 - 10, 7]n[1-2]", print_name, &buffer));
    ck_assert_str_eq(hf_expand_range("n[2-1]", print_name, &buffer), "runs backwards");
    ck_assert_ptr_nonnull(hf_expand_range("n[1234567890]", print_name, &buffer));
    char *text = hf_buffer_to_text(&buffer);
    ck_assert_str_eq(text, "r09n[1-2] r10n[1-2] r7n[1-2] ");
    free(text);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("ranges");
    tcase_add_loop_test(cases, names_fold_to_one_form, 0, HF_COUNT_OF(lists));
    tcase_add_test(cases, numbers_fold_in_any_order_and_with_a_mark);
    tcase_add_test(cases, only_the_first_range_expands);
    return run_cases("ranges", cases);
}
