/* Waits that only a finalized process could end. They fail with MPIX_ERR_PROC_FAILED, and the daemon names the process.
 *
 * A receive that is merely posted stays, since the program may cancel it. A send succeeds, as if it had been buffered.
 * All of this is looked into only during a long wait, so it costs other waits nothing. */
#pragma once

void hf_finalized_peers_start(void);
