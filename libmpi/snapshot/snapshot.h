/* Snapshots of the whole process, with which an unchanged program outlives its node. docs/architecture.md describes
 * them. */
#pragma once

/* Makes the progress thread take a snapshot whenever the daemon orders one. In a process that is restored from it, that
 * thread calls `join_again` once it is connected to its new daemon, to start the transports. */
void hf_snapshots_start(int (*join_again)(void));

/* Replaces this process with its rank's image. If that fails, the daemons end the job. */
_Noreturn void hf_snapshot_restore(void);
