/* Waits that only a finalized process could end. They fail with MPIX_ERR_PROC_FAILED, and the daemon names the process.
 *
 * A receive that is merely posted stays, since the program may cancel it. A send succeeds, as if it had been buffered.
 * These checks run only during a long wait, so they cost other waits nothing. */
#pragma once

void hf_finalized_peers_start(void);
