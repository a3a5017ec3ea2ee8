/* Declarations shared by the files of the holdfast command. The process is short-lived, so it frees only memory that it
 * allocates repeatedly. */
#pragma once

#include "control.pb-c.h"
#include "proto/base/text.h"
#include "proto/cli/usage.h"
#include "proto/wire/message.h"
#include "proto/wire/version.h"

enum { HF_STATUS_FAILED = 1 };

enum hf_option {
    HF_OPTION_JSON = 1 << 0,
    HF_OPTION_FOLLOW = 1 << 1,
    HF_OPTION_EACH = 1 << 2,
    HF_OPTION_RUNNING = 1 << 3,
    HF_OPTION_RANK = 1 << 4,
    HF_OPTION_SIGNAL = 1 << 5,
    HF_OPTION_REASON = 1 << 6,
    HF_OPTION_FORCE = 1 << 7,
    HF_OPTION_INTERVAL = 1 << 8,
    HF_OPTION_ONCE = 1 << 9,
    HF_OPTION_SOCKET = 1 << 10,
    HF_OPTION_PRIVATE = 1 << 11,
    HF_OPTION_JOB = 1 << 12,
    HF_OPTION_HELP = 1 << 13,
    HF_OPTION_VERIFY = 1 << 14,
    HF_OPTION_EVACUATE = 1 << 15,
    HF_OPTION_TO = 1 << 16,
    HF_OPTION_SINCE = 1 << 17,
    HF_OPTION_USER = 1 << 18,
};

struct hf_arguments {
    const struct hf_command *command;
    unsigned options; /* the hf_option bits of the options on the command line */
    const char *rank, *signal, *reason, *interval, *socket, *job, *to, *since, *user;
    char **operands; /* NULL-terminated */
    size_t operand_count;
};

extern struct hf_arguments hf_arguments;

static inline bool hf_has_option(enum hf_option option)
{
    return hf_arguments.options & option;
}

/* Both print one line on standard error, with unprintable characters replaced. hf_die then exits. */
void hf_warn(const char *format, ...) HF_PRINTF(1, 2);
_Noreturn void hf_die(const char *format, ...) HF_PRINTF(1, 2);

/* If this hook is set, hf_die calls it before printing the message. */
extern void (*hf_before_dying)(void);

/* Flushes standard output, and exits with an error if writing fails. */
void hf_flush_output(void);

/* The commands, which return the exit status. */
int hf_command_status(void);
int hf_command_nodes(void);
int hf_command_jobs(void);
int hf_command_history(void);
int hf_command_ranks(void);
int hf_command_groups(void);
int hf_command_windows(void);
int hf_command_why(void);
int hf_command_stacks(void);
int hf_command_logs(void);
int hf_command_wait(void);
int hf_command_events(void);
int hf_command_top(void);
int hf_command_kill(void);
int hf_command_snapshot(void);
int hf_command_suspend(void);
int hf_command_rebalance(void);
int hf_command_drain(void);
int hf_command_resume(void);
int hf_command_forget(void);
int hf_command_evict(void);
int hf_command_checkpoints(void);
int hf_command_keygen(void);
int hf_command_rekey(void);
int hf_command_upgrade(void);
int hf_command_metrics(void);
