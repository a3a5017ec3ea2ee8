/* Saves and restores the whole process, so that an unmodified program can survive the loss of its node. See "Snapshots"
 * in docs/architecture.md. */
#pragma once

/* Makes the progress thread take a snapshot whenever the daemon orders one. In a restored process, the progress thread
 * connects to its new daemon, and then calls `join_again` to start the transports. */
void hf_snapshots_start(int (*join_again)(void));

/* Replaces this process with its rank's image. If that fails, the daemons end the job. */
_Noreturn void hf_snapshot_restore(void);
