/* Serves what a rank asks of its daemon. */
#pragma once

/* Handles one message on a rank's connection. `owner` is the rank, and `message` is a RankRequest. */
void hf_rank_serve(void *owner, const void *message);
