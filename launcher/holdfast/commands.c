#include "launcher/holdfast/commands.h"

#include <stdio.h>
#include <string.h>

enum { WHERE = HF_OPTION_SOCKET | HF_OPTION_PRIVATE, LISTING = WHERE | HF_OPTION_JSON, NAME_WIDTH = 20 };

#define JOB_NOTE \
    "JOB is a job's id, the start of that, or its name. It may be left out while you have one running job.\n"

#define NODE_NOTE "NODE may be a list with ranges. On a daemon that runs as root, only root may do this.\n"

const struct hf_command hf_commands[] = {
    {"status", hf_command_status, "", LISTING, "Sum up the cluster: its state, nodes, slots and jobs", "",
     "  holdfast status\n"
     "  holdfast status --json | jq .nodes.down\n"},
    {"nodes", hf_command_nodes, "", LISTING | HF_OPTION_EACH, "List the nodes: up, drained or down",
     "Nodes in the same state for the same reason share a row.\n",
     "  holdfast nodes\n"
     "  holdfast nodes --json | jq -r '.[] | select(.state != \"up\").name'\n"},
    {"jobs", hf_command_jobs, "", LISTING | HF_OPTION_RUNNING, "List the jobs, oldest first",
     "Of another user's job you see the id, owner, state, size and nodes.\n",
     "  holdfast jobs --running\n"
     "  holdfast jobs --json | jq -r '.[-1].id'\n"},
    {"history", hf_command_history, "", HF_OPTION_SOCKET | HF_OPTION_JSON | HF_OPTION_SINCE | HF_OPTION_USER,
     "List a standing cluster's ended jobs, and what they used", "Without --since it lists the last 1000.\n",
     "  holdfast history --since 7d --user \"$USER\"\n"
     "  holdfast history --json | jq '.[] | select(.end == \"lost\").id'\n"},
    {"ranks", hf_command_ranks, "[JOB]", LISTING, "List a job's ranks, with their nodes, processes and states",
     JOB_NOTE,
     "  holdfast ranks 1c4f\n"
     "  holdfast ranks 1c4f --json | jq '.[] | select(.rank == 3).pid'\n"},
    {"groups", hf_command_groups, "[JOB]", LISTING, "List a job's communicators", JOB_NOTE, "  holdfast groups 1c4f\n"},
    {"windows", hf_command_windows, "[JOB]", LISTING, "List a job's windows, and who holds their locks", JOB_NOTE,
     "  holdfast windows 1c4f\n"},
    {"why", hf_command_why, "[JOB]", LISTING, "Say which ranks wait, in which call, on whom and for how long",
     "It names the ranks that are missing from a collective, the cycle of a deadlock, the holder of a lock,\n"
     "or the straggler. The job keeps running.\n" JOB_NOTE,
     "  holdfast why\n"
     "  holdfast why 1c4f --json | jq '.findings[] | select(.kind == \"deadlock\").ranks'\n"},
    {"stacks", hf_command_stacks, "[JOB]", LISTING, "Print every rank's call stack, with equal ones merged",
     "The job keeps running. Lines need a program that was compiled with -g.\n" JOB_NOTE,
     "  holdfast stacks\n"
     "  holdfast stacks 1c4f --json | jq '.[] | select(.frames[0] == \"MPI_Recv\").ranks'\n"},
    {"logs", hf_command_logs, "[JOB]", LISTING | HF_OPTION_FOLLOW, "Print a job's output, as it was printed",
     "What the ranks wrote to standard error, and a line for each failure, go to standard error.\n"
     "With --json there is one object on each line.\n" JOB_NOTE,
     "  holdfast logs 1c4f -f\n"
     "  holdfast logs 1c4f --json | jq -j 'select(.rank == 0).text'\n"},
    {"wait", hf_command_wait, "[JOB]", LISTING, "Wait for a job to finish, and exit with its status", JOB_NOTE,
     "  holdfast wait \"$(mpiexec --detach -n 64 ./solver)\"\n"},
    {"events", hf_command_events, "[JOB]", LISTING | HF_OPTION_FOLLOW, "Print the record of failures and repairs",
     "Without JOB: the cluster's events, and those of every job that you may look into.\n"
     "With both --follow and --json there is one object on each line.\n",
     "  holdfast events -f\n"
     "  holdfast events --json | jq -r '.[] | select(.kind == \"node_lost\").node'\n"},
    {"top", hf_command_top, "", WHERE | HF_OPTION_INTERVAL | HF_OPTION_ONCE, "Show nodes, jobs and ranks, live",
     "Press q to leave. Into a pipe or a file it prints one picture.\n", "  holdfast top --interval 5\n"},
    {"kill", hf_command_kill, "JOB", WHERE | HF_OPTION_RANK | HF_OPTION_SIGNAL, "End a job, or signal its ranks",
     "Without options the job is cancelled: its ranks get SIGTERM, then SIGKILL, and it does not restart.\n"
     "With an option only a signal is sent, and the job's policy decides what follows from a death.\n",
     "  holdfast kill 1c4f\n"
     "  holdfast kill 1c4f --signal USR1\n"
     "  holdfast kill 1c4f --rank 3\n"},
    {"snapshot", hf_command_snapshot, "[JOB]", WHERE, "Take a snapshot of a job",
     "It returns when the snapshot would outlive a node.\n" JOB_NOTE, "  holdfast snapshot 1c4f\n"},
    {"suspend", hf_command_suspend, "JOB", WHERE | HF_OPTION_TO, "Save a job to disk, and end it",
     "The job's exit status is 75. mpiexec --resume goes on with it.\n", "  holdfast suspend 1c4f --to saved\n"},
    {"rebalance", hf_command_rebalance, "[JOB]", WHERE, "Spread a job's ranks that had to double up",
     "The job moves by a snapshot, and uses none of its restarts.\n" JOB_NOTE, "  holdfast rebalance 1c4f\n"},
    {"drain", hf_command_drain, "NODE...", WHERE | HF_OPTION_JOB | HF_OPTION_REASON | HF_OPTION_EVACUATE,
     "Place no new ranks on nodes",
     "Ranks that run there go on, unless --evacuate is given. The drain and its reason, which all users see,\n"
     "outlast restarts.\n" NODE_NOTE,
     "  holdfast drain n07 --reason 'memory errors'\n"
     "  holdfast drain 'n[01-16]' --evacuate\n"},
    {"resume", hf_command_resume, "NODE...", WHERE | HF_OPTION_JOB, "Put drained nodes back in service", NODE_NOTE,
     "  holdfast resume n07\n"},
    {"evict", hf_command_evict, "NODE...", WHERE | HF_OPTION_JOB | HF_OPTION_FORCE, "Declare nodes dead",
     "Their ranks are lost. A daemon that still runs first hands over its checkpoints, unless --force is given.\n"
     "It then joins again, so drain its node first to keep it idle.\n" NODE_NOTE,
     "  holdfast evict n07\n"
     "  holdfast evict 'n[09-16]' --force\n"},
    {"forget", hf_command_forget, "NODE...", WHERE, "Stop listing nodes that are down for good",
     "A node is listed again if a daemon of its name joins.\n" NODE_NOTE, "  holdfast forget n07\n"},
    {"checkpoints", hf_command_checkpoints, "DIR", HF_OPTION_JSON | HF_OPTION_VERIFY,
     "List the versions in a --checkpoint-dir",
     "It needs no daemon. It exits with 1 if a version is damaged, or if --verify finds none.\n",
     "  holdfast checkpoints saved\n"
     "  holdfast checkpoints saved --verify --json | jq '.[] | select(.state == \"damaged\")'\n"},
    {"keygen", hf_command_keygen, "FILE", 0, "Write a new cluster key, with mode 0600",
     "An existing file is left alone.\n", "  holdfast keygen /etc/holdfast/key\n"},
    {"rekey", hf_command_rekey, "FILE", HF_OPTION_SOCKET, "Change the cluster's key, under running jobs",
     "Make the file with holdfast keygen. Each daemon replaces its own key file with it.\n"
     "If the command is interrupted, run it again with the same key.\n",
     "  holdfast rekey new.key\n"},
    {"upgrade", hf_command_upgrade, "[NODE...]", HF_OPTION_SOCKET,
     "Have daemons run their programs and read their settings anew",
     "Jobs run on. It takes the nodes in turn, all by default, and stops at one whose new program cannot "
     "start.\n" NODE_NOTE,
     "  holdfast upgrade\n"
     "  holdfast upgrade 'n[01-04]'\n"},
    {"metrics", hf_command_metrics, "", WHERE, "Print the state of nodes and jobs for Prometheus", "",
     "  holdfast metrics >holdfast.prom.new && mv holdfast.prom.new holdfast.prom\n"},
    {0},
};

const struct hf_option_row hf_options[] = {
    {{"--json", NULL, "Print JSON, for scripts"}, HF_OPTION_JSON, NULL},
    {{"--follow -f", NULL, "Go on printing what comes"}, HF_OPTION_FOLLOW, NULL},
    {{"--rank", "R", "Only this rank; the signal is KILL unless given"}, HF_OPTION_RANK, &hf_arguments.rank},
    {{"--signal -s", "S", "A name such as USR1, or a number"}, HF_OPTION_SIGNAL, &hf_arguments.signal},
    {{"--reason", "TEXT", "Why, in at most 1024 bytes"}, HF_OPTION_REASON, &hf_arguments.reason},
    {{"--evacuate", NULL, "Also move the jobs that run there; exit with 1 if one stays"}, HF_OPTION_EVACUATE, NULL},
    {{"--to", "DIR", "Where to, if the job has no --checkpoint-dir"}, HF_OPTION_TO, &hf_arguments.to},
    {{"--force", NULL, "Free a paused side. Be sure that the nodes are off"}, HF_OPTION_FORCE, NULL},
    {{"--job", "JOB", "In this job's private cluster"}, HF_OPTION_JOB, &hf_arguments.job},
    {{"--interval", "S", "Seconds between pictures (default 1)"}, HF_OPTION_INTERVAL, &hf_arguments.interval},
    {{"--once", NULL, "Print one picture, and exit"}, HF_OPTION_ONCE, NULL},
    {{"--each", NULL, "Give each node a row of its own"}, HF_OPTION_EACH, NULL},
    {{"--running", NULL, "Leave out the jobs that have finished"}, HF_OPTION_RUNNING, NULL},
    {{"--since", "T", "A time ago such as 90m or 7d, or a date such as 2027-01-31"},
     HF_OPTION_SINCE,
     &hf_arguments.since},
    {{"--user", "U", "Only this user's jobs"}, HF_OPTION_USER, &hf_arguments.user},
    {{"--verify", NULL, "Read every part, and check its checksums"}, HF_OPTION_VERIFY, NULL},
    {{"--socket", "PATH", "Use the daemon at this socket"}, HF_OPTION_SOCKET, &hf_arguments.socket},
    {{"--private", NULL, "Use the private daemons of your jobs on this host"}, HF_OPTION_PRIVATE, NULL},
    {{"--help -h", NULL, "Print this help"}, HF_OPTION_HELP, NULL},
    {.spec.names = NULL},
};

const struct hf_option_table hf_option_table = {.rows = hf_options, .row_size = sizeof *hf_options};

void hf_print_help(void)
{
    puts("Usage: holdfast COMMAND [OPTION]...\nShows and steers a Holdfast cluster and its jobs.\n\nCommands:");
    for (const struct hf_command *command = hf_commands; command->name; command++)
        printf("  %s %-*s%s\n", command->name, NAME_WIDTH - 1 - (int)strlen(command->name), command->operands,
               command->summary);
    puts("\nIt uses the daemon at HOLDFAST_SOCKET, else the system's, else the private daemons of your own jobs.\n"
         "'holdfast COMMAND --help' gives a command's options, and 'man holdfast' the rest.\n\n"
         "Examples:\n"
         "  holdfast nodes\n"
         "  holdfast why 1c4f\n"
         "  holdfast drain 'n[07-08]' --reason 'new fans'");
}

void hf_print_command_help(const struct hf_command *command)
{
    printf("Usage: holdfast %s%s%s [OPTION]...\n%s.\n%s\nOptions:\n", command->name, *command->operands ? " " : "",
           command->operands, command->summary, command->details);
    for (const struct hf_option_row *row = hf_options; row->spec.names; row++)
        if (row->option & (command->options | HF_OPTION_HELP))
            hf_option_print_help(&hf_option_table, &row->spec, 2 + NAME_WIDTH);
    printf("\nExamples:\n%s", command->examples);
}
