/* Detects waits that would hang because the peer has called MPI_Finalize. They fail with MPIX_ERR_PROC_FAILED, and the
 * daemon is told which peer it was.
 *
 * A posted receive that no call waits for does not fail, since the program may cancel it. A send to such a peer
 * succeeds, as if it had been buffered. These checks run only during a long wait, so they cost other waits nothing. */
#pragma once

void hf_finalized_peers_start(void);
