/* In place of daemon/ranks/process.c and the reaper: processes that are only entries in a table. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "daemon/ranks/control_block.h"
#include "daemon/ranks/process.h"
#include "daemon/ranks/ranks.h"
#include "daemon/ranks/reaper.h"
#include "daemon/stdio/input.h"
#include "daemon/stdio/output.h"
#include "tests/fuzz/scene.h"

/* No real process has such an id. */
enum { PROCESS_LIMIT = 16, FIRST_PID = 1 << 30 };

static struct process {
    struct hf_rank *rank; /* NULL once it has been reaped */
    int output, fatal_signal;
} processes[PROCESS_LIMIT];
static int started_count;

void hf_reaper_end_job(HF_UNUSED uint64_t job)
{
}

void hf_reaper_add_group(HF_UNUSED pid_t group)
{
}

void hf_reaper_remove_group(HF_UNUSED pid_t group)
{
}

void hf_reaper_kill_descendants(void)
{
}

bool hf_reaper_descends_from_rank(HF_UNUSED pid_t pid, HF_UNUSED uint64_t job)
{
    return false;
}

pid_t *hf_reaper_list_children(size_t *count)
{
    *count = 0;
    return NULL;
}

bool hf_process_is_rank(HF_UNUSED pid_t pid)
{
    return true;
}

bool hf_process_start(struct hf_rank *rank)
{
    int output[2], input[2];
    errno = EAGAIN;
    if (started_count == PROCESS_LIMIT || pipe2(output, O_NONBLOCK))
        return false;
    assert(hf_proc_app(hf_rank_proc(rank))->n_argv);
    hf_output_add_pipe(rank->job, rank->id, STDOUT_FILENO, output[0]);
    if (rank->id == hf_record_reader(rank->job->record) && !pipe2(input, O_NONBLOCK))
        hf_input_set_pipe(rank->job, input[1]);
    rank->child = FIRST_PID + started_count;
    processes[started_count++] = (struct process){.rank = rank, .output = output[1]};
    return true;
}

void fuzz_signalled(int pid, int number)
{
    assert(-pid >= FIRST_PID && -pid < FIRST_PID + started_count);
    if (number == SIGKILL || number == SIGTERM)
        processes[-pid - FIRST_PID].fatal_signal = number;
}

static void reap(struct process *process, int code)
{
    struct hf_rank *rank = process->rank;
    process->rank = NULL;
    close(process->output);
    hf_ranks_exited(rank, code, process->fatal_signal);
}

static void note_sleep(struct hf_waiting *waiting, const Hf__MailboxNote *note)
{
    const Hf__Envelope *awaited = note->awaited ? note->awaited : HF_MESSAGE(Envelope, envelope, );
    *waiting = (struct hf_waiting){.kind = (uint8_t)note->kind,
                                   .began_ns = hf_now_ns() - note->waited_ms * 1000000,
                                   .since_ns = hf_now_ns() - note->idle_ms * 1000000,
                                   .context = awaited->context,
                                   .collective = awaited->collective,
                                   .proc = awaited->proc,
                                   .tag = awaited->tag};
    memcpy(waiting->call, note->call, strnlen(note->call, sizeof waiting->call));
}

void fuzz_processes_play(const Hf__ProcessStep *step)
{
    struct process *process = &processes[step->process % PROCESS_LIMIT];
    if (!process->rank)
        return;
    if (step->body_case == HF__PROCESS_STEP__BODY_EXIT)
        reap(process, (uint8_t)step->exit);
    else if (step->body_case == HF__PROCESS_STEP__BODY_PRINT)
        fuzz_send_bytes(process->output, step->print, false);
    else if (step->body_case == HF__PROCESS_STEP__BODY_SLEEP)
        note_sleep(&hf_mailbox_of(process->rank)->waiting, step->sleep);
    else
        process->fatal_signal = SIGSEGV;
}

bool fuzz_processes_react(void)
{
    bool any = false;
    for (struct process *process = processes; process < processes + started_count; process++) {
        if (process->rank && process->fatal_signal) {
            reap(process, 0);
            any = true;
        }
    }
    return any;
}
