/* Reports the stack of a thread that crashes, and then lets the process die of its signal. */
#pragma once

#include <stdbool.h>

/* Handles those of the signals for which the program has no handler. `is_told_to_daemon` says whether the job's user
 * sees what the daemon reports. If not, the stack goes to standard error. */
void hf_crash_reports_start(bool is_told_to_daemon);
