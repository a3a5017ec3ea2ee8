/* Serves what a rank asks of its daemon. */
#pragma once

/* A stream's handler: `owner` is the rank, and `message` a RankRequest. */
void hf_rank_serve(void *owner, const void *message);
