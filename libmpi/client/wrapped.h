#pragma once

/* Updates the job, process id and daemon socket with which a process under a wrapper script reports its exit. Call it
 * after a restore from a snapshot, with the new value of HF_RANK_VARIABLE. */
void hf_wrapped_restored(const char *identity);
