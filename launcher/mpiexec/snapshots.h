/* The options for snapshots, and --resume. */
#pragma once

#include "control.pb-c.h"
#include "launcher/mpiexec/options.h"

void hf_set_snapshot_interval(struct hf_options *options, const char *option, const char *value);
void hf_set_suspend_time(struct hf_options *options, const char *option, const char *value);
void hf_set_suspend_signal(struct hf_options *options, const char *option, const char *value);
void hf_set_resume(struct hf_options *options, const char *option, const char *value);

/* Loads the job for --resume from its newest snapshot: the programs, and those options that the command line does not
 * set. */
void hf_resume_load(struct hf_options *options);

/* Checks the options for snapshots, and fills in the job's settings for them and for the undo log. Call it after
 * hf_checkpoint_directory_claim, if the job has a checkpoint directory. */
void hf_snapshots_prepare(struct hf_options *options);

/* Removes the undo log of a job that has ended, unless the job can be resumed. If the job succeeded, also removes its
 * snapshots. */
void hf_snapshots_clean_up(const Hf__Finished *job);
