/* The options for snapshots, and --resume. */
#pragma once

#include "control.pb-c.h"
#include "launcher/mpiexec/options.h"

void hf_set_snapshot_interval(struct hf_options *options, const char *option, const char *value);
void hf_set_suspend_time(struct hf_options *options, const char *option, const char *value);
void hf_set_suspend_signal(struct hf_options *options, const char *option, const char *value);
void hf_set_resume(struct hf_options *options, const char *option, const char *value);

/* For --resume: takes the programs from the newest snapshot, and the options that the command line leaves out. */
void hf_resume_load(struct hf_options *options);

/* Checks the options, and completes the job's specification. Call once the checkpoint directory has been claimed. */
void hf_snapshots_prepare(struct hf_options *options);

/* Removes the undo log of a job that has ended, unless it can be resumed. After a success its snapshots go too. */
void hf_snapshots_clean_up(const Hf__Finished *job);
