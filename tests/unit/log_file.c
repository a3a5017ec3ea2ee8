/* What the next writer of a job's output file makes of a write that the last one left. */
#include "daemon/stdio/log_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tests/support/unit.h"

enum { JOB = 7, NODE = 9 };

static char path[] = "/tmp/holdfast-log-XXXXXX";

static void forget_mark(void)
{
    removexattr(path, "user.holdfast.output");
}

static struct hf_log_file writer(uint64_t job, uint64_t generation)
{
    struct hf_log_file file = {.path = path,
                               .size_limit = UINT64_MAX,
                               .anew = generation == 1,
                               .mark = {.job = job, .generation = generation}};
    ck_assert_int_eq(hf_log_file_resume(&file), 0);
    return file;
}

static int append(struct hf_log_file *file, uint64_t sequence, const char *line)
{
    struct hf_buffer text = {0};
    hf_buffer_append(&text, line, strlen(line));
    file->mark.count = 1;
    file->mark.sources[0] = (struct hf_log_progress){NODE, sequence - 1, sequence};
    int problem = hf_log_file_append(file, &text);
    hf_buffer_clear(&text);
    return problem;
}

static off_t file_size(void)
{
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return status.st_size;
}

static const struct {
    off_t left, kept;
    uint64_t sequence;
} losses[] = {{8, 8, 2}, {6, 4, 1}, {4, 4, 1}};

START_TEST(a_write_counts_whole_or_not_at_all)
{
    struct hf_log_file first = writer(JOB, 1);
    ck_assert(!append(&first, 1, "one\n") && !append(&first, 2, "two\n") && !truncate(path, losses[_i].left));
    struct hf_log_file second = writer(JOB, 2);
    ck_assert_uint_eq(second.mark.count, 1);
    ck_assert_uint_eq(second.mark.sources[0].after, losses[_i].sequence);
    ck_assert_int_eq(file_size(), losses[_i].kept);
}
END_TEST

START_TEST(a_replaced_writer_adds_nothing)
{
    struct hf_log_file first = writer(JOB, 1);
    writer(JOB, 2);
    ck_assert_int_eq(append(&first, 1, "late\n"), ECANCELED);
    ck_assert_int_eq(file_size(), 0);
}
END_TEST

START_TEST(another_jobs_mark_means_nothing)
{
    struct hf_log_file old = writer(JOB, 5);
    ck_assert_int_eq(append(&old, 1, "old\n"), 0);
    ck_assert_uint_eq(writer(JOB + 1, 1).mark.count, 0);
    ck_assert_int_eq(file_size(), 0);
}
END_TEST

int main(void)
{
    int fd = mkstemp(path);
    if (fd < 0)
        return 1;
    if (fsetxattr(fd, "user.trial", "", 0, 0) && errno == ENOTSUP) {
        puts("skipped: /tmp has no extended attributes");
        return unlink(path) != 0;
    }
    TCase *cases = tcase_create("marks");
    tcase_add_checked_fixture(cases, forget_mark, NULL);
    tcase_add_loop_test(cases, a_write_counts_whole_or_not_at_all, 0, HF_COUNT_OF(losses));
    tcase_add_test(cases, a_replaced_writer_adds_nothing);
    tcase_add_test(cases, another_jobs_mark_means_nothing);
    int status = run_cases("log file", cases);
    unlink(path);
    return status;
}
