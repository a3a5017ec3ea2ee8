/* Facts that decode, but lack a part. */
#include "daemon/record/vetting.h"
#include "proto/layout/control_block.h"
#include "proto/wire/message.h"
#include "tests/support/unit.h"

enum flaw { NONE, SPEC, OWNER, SECRET, LAUNCH, PROGRAM, NODE, NAME, APP, NO_RANKS, TOO_MANY_RANKS, FLAWS };

START_TEST(a_job_is_created_only_with_every_part)
{
    Hf__App *app = HF_MESSAGE(App, app, .n_argv = _i != PROGRAM, .argv = (char *[]){"a"});
    Hf__Launch *launch =
        HF_MESSAGE(Launch, launch, .n_ends = 1,
                   .ends = (uint32_t[]){(_i != NO_RANKS) + (_i == TOO_MANY_RANKS ? HF_MAILBOX_LIMIT : 0)},
                   .n_nodes = _i != NODE, .nodes = (uint64_t[]){1}, .n_apps = 1, .apps = (uint32_t[]){_i == APP},
                   .n_name_offsets = 1, .name_offsets = (uint32_t[]){0}, .names = {_i == NAME ? 1 : 2, (uint8_t *)"a"});
    Hf__JobCreated *created = HF_MESSAGE(
        JobCreated, job_created, .spec = _i == SPEC ? NULL : HF_MESSAGE(JobSpec, job_spec, .n_apps = 1, .apps = &app),
        .owner = _i == OWNER ? NULL : HF_MESSAGE(Owner, owner, ), .launch = _i == LAUNCH ? NULL : launch,
        .secret = {_i == SECRET ? 0 : HF_SECRET_BYTES, (uint8_t[HF_SECRET_BYTES]){0}});
    ck_assert_int_eq(hf_fact_is_whole(HF_JOB_FACT(CREATED, .created = created)), _i == NONE);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("parts");
    tcase_add_loop_test(cases, a_job_is_created_only_with_every_part, NONE, FLAWS);
    return run_cases("facts", cases);
}
