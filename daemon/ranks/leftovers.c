#include "daemon/ranks/leftovers.h"

#include <signal.h>
#include <stdlib.h>

#include "daemon/base/proc_fs.h"
#include "daemon/ranks/pmix.h"
#include "daemon/ranks/process.h"
#include "daemon/ranks/ranks.h"
#include "daemon/ranks/reaper.h"
#include "proto/wire/grace.h"

enum { FIRST_LOOK_MS = 1, LONGEST_LOOK_MS = 100, MENTION_AFTER_MS = 3000 };

struct group {
    pid_t id;
    uint64_t until_ms;
};

/* A search for one job's processes among the orphans that the daemon has adopted. The search reads /proc/PID/environ,
 * which can block, so it runs in the thread pool. */
struct search {
    uv_work_t work;
    struct hf_job *job; /* NULL once the answer is not wanted */
    uint64_t job_id;
    pid_t *orphans;
    size_t count;
    bool found;
};

struct hf_leftovers {
    struct group *groups;
    size_t group_count;
    struct hf_timer *timer;
    struct search *search;
    uint64_t look_ms, last_rank_ended_ms;
    bool mentioned;
};

static void look(void *data);

static void kill_group(pid_t group)
{
    kill(-group, SIGKILL);
    hf_reaper_remove_group(group);
}

void hf_leftovers_kill(struct hf_job *job)
{
    struct hf_leftovers *left = job->leftovers;
    if (!left)
        return;
    for (size_t i = 0; i < left->group_count; i++)
        kill_group(left->groups[i].id);
    if (left->search)
        left->search->job = NULL;
    hf_timer_stop(&left->timer);
    free(left->groups);
    free(left);
    job->leftovers = NULL;
}

static void look_again(struct hf_job *job)
{
    hf_timer_start(&job->leftovers->timer, job->leftovers->look_ms, look, job);
    job->leftovers->look_ms = HF_MIN(2 * job->leftovers->look_ms, LONGEST_LOOK_MS);
}

void hf_leftovers_adopt(struct hf_job *job, pid_t group, bool ended_well)
{
    if (!ended_well) {
        if (group)
            kill_group(group);
        return;
    }
    struct hf_leftovers *left = job->leftovers = job->leftovers ? job->leftovers : hf_allocate(sizeof *left);
    left->look_ms = FIRST_LOOK_MS;
    left->last_rank_ended_ms = hf_now_ms();
    /* Abandon any search for the job's orphans that is under way, since it would miss the orphans of the rank that has
     * just exited. */
    if (left->search)
        left->search->job = NULL;
    left->search = NULL;
    if (group && !kill(-group, 0))
        *HF_APPEND(left->groups, left->group_count) = (struct group){group, hf_now_ms() + hf_grace_ms(job->spec)};
    else if (group)
        hf_reaper_remove_group(group);
    if (left->group_count)
        look_again(job);
}

static void warn(const struct hf_job *job, const char *what)
{
    char *text = hf_format("%s processes that ranks left running on %s (--grace is %g s)", what, hf_daemon.self->name,
                           (double)hf_grace_ms(job->spec) / 1000);
    hf_job_publish(job, HF_JOB_FACT(WARNING, .warning = text));
    free(text);
}

static void stop_waiting(struct hf_job *job)
{
    hf_leftovers_kill(job);
    hf_ranks_check_drained(job);
}

static void search_orphans(uv_work_t *work)
{
    struct search *search = (struct search *)work;
    /* An orphan's environment cannot be read during exec or exit. Count such an orphan as the job's, since it may be,
     * or may have left children that are. */
    for (size_t i = 0; i < search->count && !search->found; i++)
        search->found = hf_proc_fs_is_changing(search->orphans[i]) ||
                        hf_reaper_descends_from_rank(search->orphans[i], search->job_id) ||
                        hf_proc_fs_is_changing(search->orphans[i]);
}

static void on_searched(uv_work_t *work, HF_UNUSED int status)
{
    struct search *search = (struct search *)work;
    if (search->job)
        search->job->leftovers->search = NULL;
    if (search->job && !search->found)
        stop_waiting(search->job);
    free(search->orphans);
    free(search);
}

/* Starts a search for the job's orphans in the thread pool. Returns false if the daemon has no orphans, as is usual. */
static bool start_search(struct hf_job *job)
{
    struct search search = {.job = job, .job_id = job->id};
    search.orphans = hf_reaper_list_children(&search.count);
    for (size_t i = search.count; i--;)
        if (hf_process_is_rank(search.orphans[i]) || search.orphans[i] == hf_pmix_server(job))
            search.orphans[i] = search.orphans[--search.count];
    if (!search.count) {
        free(search.orphans);
        return false;
    }
    job->leftovers->search = hf_duplicate(&search, sizeof search);
    uv_queue_work(hf_daemon.loop, &job->leftovers->search->work, search_orphans, on_searched);
    return true;
}

bool hf_leftovers_remain(struct hf_job *job)
{
    struct hf_leftovers *left = job->leftovers;
    if (left && !left->group_count && !left->search && !left->timer && !start_search(job))
        hf_leftovers_kill(job);
    else if (left && !left->timer)
        look_again(job);
    return job->leftovers;
}

static void look(void *data)
{
    struct hf_job *job = data;
    struct hf_leftovers *left = job->leftovers;
    uint64_t now_ms = hf_now_ms(), waited_ms = job->running_count ? 0 : now_ms - left->last_rank_ended_ms;
    bool is_late = waited_ms >= hf_grace_ms(job->spec), any_late = false;
    for (size_t i = left->group_count; i--;) {
        struct group *group = &left->groups[i];
        bool is_empty = kill(-group->id, 0);
        if (!is_empty && now_ms < group->until_ms)
            continue;
        any_late |= !is_empty;
        (is_empty ? hf_reaper_remove_group : kill_group)(group->id);
        *group = left->groups[--left->group_count];
    }
    if (any_late || (is_late && left->mentioned))
        warn(job, "killed the");
    if (is_late) {
        stop_waiting(job);
        return;
    }
    if (waited_ms >= HF_MIN(MENTION_AFTER_MS, hf_grace_ms(job->spec) / 2) && waited_ms && !left->mentioned) {
        left->mentioned = true;
        warn(job, "waiting for the");
    }
    if (left->group_count)
        look_again(job);
    else
        hf_ranks_check_drained(job);
}

void hf_leftovers_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_OPTIONAL (archive, job->leftovers) {
        struct hf_leftovers *left = job->leftovers;
        HF_ARCHIVE(archive, left->look_ms, left->last_rank_ended_ms, left->mentioned);
        hf_timer_serialize(archive, "look", &left->timer, look, job);
        HF_ARCHIVE_ARRAY (archive, group, left->groups, left->group_count) {
            HF_ARCHIVE(archive, group->id, group->until_ms);
            if (hf_archive_resumes(archive))
                hf_reaper_add_group(group->id);
        }
    }
}
