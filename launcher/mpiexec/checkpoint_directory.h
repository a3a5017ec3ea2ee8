/* Creates and locks the directory that --checkpoint-dir names, so that only one job uses it at a time. */
#pragma once

/* Creates the directory if need be, and locks it while this process lives. Returns its absolute path, or exits. */
char *hf_checkpoint_directory_claim(const char *path);

/* Returns the descriptor that holds the directory's lock, or -1 if no directory has been claimed. */
int hf_checkpoint_directory_lock(void);
