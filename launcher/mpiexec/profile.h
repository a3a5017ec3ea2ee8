/* --profile and --profile-file: collects the ranks' profiles, and reports on them when the job has ended. */
#pragma once

#include "launcher/mpiexec/options.h"

/* Exits if the page could not be written, so that a long job does not run in vain. */
void hf_profile_prepare(const struct hf_options *options);

void hf_profile_note_start(void);
void hf_profile_note_restart(void);
void hf_profile_take(const Hf__Output *output);
void hf_profile_note_event(const Hf__Event *event);

/* Does nothing without --profile. */
void hf_profile_report(void);
