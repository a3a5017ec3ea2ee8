/* Saving a checkpoint. Each rank has its daemon store its part, and tells rank 0 which nodes hold that part. Rank 0
 * then asks the coordinator to commit the version. A rank that sees a failure asks for an abort instead, under the same
 * request id. The coordinator accepts only one of these requests, so the call ends the same way at every survivor. All
 * steps after copying the part are driven by polling, so the call can be nonblocking. */
#include <stdio.h>
#include <stdlib.h>

#include "libmpi/base/statistics.h"
#include "libmpi/checkpoint/checkpoint.h"
#include "libmpi/checkpoint/directory.h"
#include "libmpi/checkpoint/part.h"
#include "libmpi/checkpoint/source.h"
#include "libmpi/coll/coll.h"
#include "libmpi/process/job_request.h"
#include "libmpi/progress/progress.h"
#include "proto/base/crash_point.h"

enum { DIRECTORY_PATIENCE_MS = 5 * 1000 };

enum stage { GATHERING, GATHERED, FOLLOWING, AWAITING_ANSWER };

struct save {
    struct hf_request request;
    struct hf_list link;
    struct hf_comm *comm;
    struct hf_win *gated; /* the window whose one-sided operations wait until every rank has copied its part */
    char name[HF_CHECKPOINT_NAME_LIMIT + 2];
    uint64_t id;
    MPI_Count *version;

    enum stage stage;
    struct hf_schedule *schedule;
    struct hf_request *collective;
    bool is_paused, has_receipt, asks_for_mark;
    struct hf_probe *probe;
    struct hf_receipt own, *all;
    struct hf_answer *answer;
};

static struct hf_list saves = HF_LIST_INIT(saves);
static bool directory_is_shared;

static void open_gate(struct save *save)
{
    if (save->gated) {
        save->gated->checkpoints_copying--;
        hf_release(save->gated);
        save->gated = NULL;
        hf_news = true;
    }
}

static int after_barrier(void *save)
{
    open_gate(save);
    return MPI_SUCCESS;
}

/* Whether this rank should read the checkpoint directory. There is no need once the checkpoint there is known to be
 * this job's. Nor does the rank read it while its daemon reports that the storage hangs, since a thread blocked on
 * storage may keep the process from exiting. */
static bool may_look(const struct save *save)
{
    return *hf_state.welcome->checkpoint_directory && !save->own.error && !save->own.is_ours &&
           !save->own.storage_is_stuck;
}

static bool is_ready(struct save *save)
{
    if (!save->has_receipt && (save->has_receipt = hf_daemon_take_receipt(save->id, &save->own)))
        HF_CRASH_POINT("save.stored");
    if (!save->has_receipt)
        return false;
    if (!save->probe && may_look(save) && !save->comm->rank)
        save->probe = hf_probe_start(save->name, directory_is_shared ? HF_IGNORE_MARK : HF_WRITE_MARK);
    else if (!save->probe && may_look(save) && save->asks_for_mark)
        save->probe = hf_probe_start(NULL, HF_LOOK_FOR_MARK);
    const struct hf_probe *probe = save->probe;
    if (probe && !hf_chore_has_ended(&probe->chore, DIRECTORY_PATIENCE_MS))
        return false;
    if (probe && probe->chore.is_done) {
        save->asks_for_mark = probe->task == HF_WRITE_MARK && probe->has_mark;
        save->own.lacks_mark = probe->task == HF_LOOK_FOR_MARK && !probe->has_mark;
    }
    return true;
}

static int pause_until_ready(void *data)
{
    struct save *save = data;
    if ((save->is_paused = !is_ready(save)))
        hf_schedule_pause(save->schedule);
    return MPI_SUCCESS;
}

static void start_gathering(struct save *save, bool needs_barrier)
{
    struct hf_team team = hf_schedule_begin(save->comm, HF_NONBLOCKING(&save->collective));
    save->schedule = team.schedule;
    if (needs_barrier) {
        hf_plan_barrier(&team);
        hf_schedule_call(team.schedule, after_barrier, save);
    }
    if (!team.rank)
        hf_schedule_call(team.schedule, pause_until_ready, save);
    hf_schedule_fence(team.schedule);
    if (*hf_state.welcome->checkpoint_directory)
        hf_plan_bcast(&team, HF_BYTES(&save->asks_for_mark, sizeof save->asks_for_mark), 0);
    if (team.rank) {
        hf_schedule_call(team.schedule, pause_until_ready, save);
        hf_schedule_fence(team.schedule);
    }
    hf_plan_gather(&team, HF_BYTES(&save->own, sizeof save->own), HF_BYTES(save->all, sizeof save->own), 0);
    hf_schedule_finish(team.schedule);
}

static int check_receipts(const struct save *save)
{
    for (int rank = 0; rank < save->comm->size; rank++) {
        if (save->all[rank].lacks_mark)
            return hf_fail(MPI_ERR_IO,
                           "the checkpoint directory is not shared by all nodes: rank %d does not see rank 0's %s",
                           rank, hf_state.welcome->checkpoint_directory);
        if (save->all[rank].error)
            return hf_fail(save->all[rank].error, "at rank %d: %s", rank, save->all[rank].detail);
    }
    directory_is_shared |= save->asks_for_mark;
    return MPI_SUCCESS;
}

static int request_commit(const struct save *save)
{
    HF_TRY(check_receipts(save));
    struct hf_checkpoint_commit commit = {.name = save->name, .receipts = save->all, .ranks = (size_t)save->comm->size};
    const struct hf_probe *probe = save->probe;
    if (probe && probe->chore.is_done) {
        /* Refuse to save over a checkpoint that was made by a different command line or input, since a new version
         * removes older ones. */
        HF_TRY(hf_provenance_check(save->name, probe->newest));
        commit.is_ours = probe->was_listed;
        commit.floor = probe->floor;
    }
    if (*hf_state.welcome->checkpoint_directory && !save->own.is_ours)
        commit.metadata = hf_provenance_pass_on(probe && probe->chore.is_done ? probe->newest : NULL);
    HF_CRASH_POINT("save.gathered");
    hf_job_request_commit(save->id, hf_group_runs(save->comm->group), &commit);
    free(commit.metadata.iov_base);
    return MPI_SUCCESS;
}

static void await_answer(struct save *save, int error)
{
    if (error && !hf_job_request_is_answered(save->id))
        hf_job_request_give_up(save->comm, save->id, error, 0);
    save->stage = AWAITING_ANSWER;
    HF_CRASH_POINT("save.awaiting_commit");
}

static void end_gathering(struct save *save)
{
    int error = save->collective ? save->collective->error : MPI_ERR_NO_MEM;
    open_gate(save);
    save->stage = save->comm->rank ? FOLLOWING : GATHERED;
    if (error)
        await_answer(save, hf_fail(error, "%s", hf_error_class_text(error)));
}

/* Whether an earlier save of the same checkpoint is unfinished. The earlier one must be committed first, so that
 * versions are numbered in the order of the calls. */
static bool must_wait_its_turn(const struct save *save)
{
    HF_LIST_EACH (earlier, &saves, struct save, link)
        if (!strcmp(earlier->name, save->name))
            return earlier != save;
    return false;
}

static int query(struct hf_request *request, MPI_Status *status)
{
    hf_status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    return hf_answer_error(((struct save *)request)->answer, request->error);
}

static void complete(struct save *save)
{
    save->answer = hf_job_request_await(save->id);
    hf_daemon_forget_receipt(save->id);
    hf_chore_release((struct hf_chore *)save->probe);
    hf_list_remove(&save->link);
    hf_comm_update_failed(save->comm);
    int error = hf_answer_error(save->answer, save->comm->failed_count ? MPIX_ERR_PROC_FAILED : MPI_ERR_ARG);
    if (!error)
        *save->version = (MPI_Count)save->answer->version;
    hf_statistics.checkpoints += !error;
    hf_request_complete(&save->request, error);
    hf_release(save);
}

/* Moves the save on by one step. Returns false if it has to wait. */
static bool advance(struct save *save)
{
    bool is_answered = save->stage != GATHERING && hf_job_request_is_answered(save->id);
    if (is_answered) {
        complete(save);
    } else if (save->stage == GATHERING && (!save->collective || save->collective->complete)) {
        end_gathering(save);
    } else if (save->stage == GATHERING && save->is_paused && is_ready(save)) {
        save->is_paused = false;
        hf_schedule_unpause(save->schedule);
    } else if (save->stage == GATHERED && !must_wait_its_turn(save)) {
        await_answer(save, request_commit(save));
    } else if (save->stage == FOLLOWING && hf_peer_is_dead(hf_comm_peer(save->comm, 0))) {
        /* Rank 0 may have died before it requested the commit, so request an abort. If rank 0's request reaches the
         * coordinator first, the commit stands. */
        await_answer(save, MPIX_ERR_PROC_FAILED);
    } else {
        return false;
    }
    return true;
}

static bool poll_saves(void)
{
    bool happened = false;
    HF_LIST_EACH (save, &saves, struct save, link)
        happened |= advance(save);
    return happened;
}

static void describe(const struct hf_request *request, struct hf_waiting *waiting)
{
    const struct save *save = (const struct save *)request;
    if (save->stage == GATHERING && !save->is_paused && save->collective)
        save->collective->class->describe(save->collective, waiting);
}

static void destroy(struct hf_object *object)
{
    struct save *save = (struct save *)object;
    hf_release(save->collective);
    hf_release(save->comm);
    hf_release(save->request.owner);
    free(save->answer);
    free(save->all);
    free(save);
    hf_state.unsaveable_calls--;
}

static struct save *new_save(struct hf_comm *comm, struct hf_object *owner, const char *name, MPI_Count *version)
{
    static const struct hf_request_class class = {.query = query, .describe = describe};
    static bool is_polled;
    if (!is_polled)
        hf_progress_add(&(struct hf_poller){.poll = poll_saves});
    is_polled = true;
    hf_state.unsaveable_calls++;
    struct save *save = hf_allocate(sizeof *save);
    hf_request_init(&save->request, &class, destroy);
    save->request.owner = hf_retain(owner);
    save->comm = hf_retain(comm);
    snprintf(save->name, sizeof save->name, "%s", name);
    /* The id is part of the version's folder name on disk. Add `request_salt` so that other jobs, and this job after a
     * restore from a snapshot, do not produce the same id. */
    save->id = hf_job_request_next_id(comm) + hf_state.request_salt;
    save->version = version;
    save->all = comm->rank ? NULL : hf_reallocate(NULL, (size_t)comm->size, sizeof *save->all);
    return save;
}

/* Gives this rank's part to the daemon, unless `error` says that the call's arguments were invalid. Any error is
 * recorded in the report that rank 0 gathers (`save->own`), so that the save fails at every rank. */
static void store(struct save *save, const struct hf_region *regions, size_t count, int error)
{
    struct hf_part_label label = {save->name, save->id, (uint32_t)save->comm->rank};
    if (!label.rank && *hf_state.welcome->checkpoint_directory)
        hf_provenance_learn();
    if (!error && !(error = hf_checkpoint_check_name(save->name)))
        error = hf_part_store(&label, regions, count, &save->own.size);
    HF_CRASH_POINT("save.part_made");
    save->has_receipt = error;
    if ((save->own.error = error))
        snprintf(save->own.detail, sizeof save->own.detail, "%s", hf_error_detail());
}

static int finish(struct save *save, struct hf_form form, uint64_t start_ns)
{
    int error = MPI_SUCCESS;
    hf_list_append(&saves, &((struct save *)hf_retain(save))->link);
    if (form.request) {
        *form.request = &save->request;
    } else {
        hf_progress_expect_daemon(true);
        HF_WAIT_FOR(&save->request, false);
        hf_progress_expect_daemon(false);
        error = query(&save->request, MPI_STATUS_IGNORE);
        hf_release(save);
    }
    hf_statistics.checkpoint_ns += hf_now_ns() - start_ns;
    return error;
}

int hf_win_checkpoint(struct hf_win *win, const char *name, MPI_Count *version, struct hf_form form)
{
    HF_TRY(hf_job_request_check_group(win->comm->group));
    uint64_t start_ns = hf_now_ns();
    struct save *save = new_save(win->comm, &win->object, name, version);
    /* In a blocking call, first wait for all ranks, so that the window holds what they put there before their calls. */
    int error = form.request ? MPI_SUCCESS : hf_barrier(win->comm, HF_BLOCKING);
    if (error) {
        await_answer(save, error);
        return finish(save, form, start_ns);
    }
    size_t count;
    const struct hf_region *regions = hf_win_regions(win, &count);
    /* Copy the list of regions, since another thread may call MPI_Win_attach or MPI_Win_detach while this one waits for
     * the daemon. */
    struct hf_region *own = count ? hf_duplicate(regions, count * sizeof *own) : NULL;
    store(save, own, count, MPI_SUCCESS);
    free(own);
    if (form.request) {
        save->gated = hf_retain(win);
        win->checkpoints_copying++;
    }
    start_gathering(save, form.request);
    return finish(save, form, start_ns);
}

int hf_comm_checkpoint(struct hf_comm *comm, const char *name, int count, void *const buffers[], const MPI_Aint sizes[],
                       MPI_Count *version, struct hf_form form)
{
    HF_TRY(hf_job_request_check_group(comm->group));
    uint64_t start_ns = hf_now_ns();
    struct save *save = new_save(comm, &comm->object, name, version);
    struct hf_region *regions = hf_reallocate(NULL, (size_t)count + 1, sizeof *regions);
    int error = MPI_SUCCESS;
    for (int i = 0; i < count && !error; i++) {
        regions[i] = (struct hf_region){buffers[i], (size_t)sizes[i]};
        if (sizes[i] < 0)
            error = hf_fail(MPI_ERR_SIZE, "buffer %d has a negative size", i);
        else if (sizes[i] && !buffers[i])
            error = hf_fail(MPI_ERR_BUFFER, "buffer %d is a null pointer", i);
    }
    store(save, regions, (size_t)count, error);
    free(regions);
    start_gathering(save, true);
    return finish(save, form, start_ns);
}
