/* The directory that --checkpoint-dir names. */
#pragma once

/* Creates the directory if need be, and locks it while this process lives. Returns its absolute path, or exits. */
char *hf_checkpoint_directory_claim(const char *path);

/* The descriptor that holds the lock, or -1. */
int hf_checkpoint_directory_lock(void);
