/* The directory that --checkpoint-dir names. */
#pragma once

/* Creates the directory if need be, and locks it while this process lives. Returns its absolute path, or exits. */
char *hf_checkpoint_directory_claim(const char *path);

/* Returns the descriptor that holds the directory's lock, or -1 if no directory has been claimed. */
int hf_checkpoint_directory_lock(void);
