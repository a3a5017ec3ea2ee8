/* Rank files, in Open MPI's format: a line such as "rank 0=a slot=1:0-3" gives a rank its host and its cores. */
#pragma once

#include "launcher/mpiexec/options.h"

/* Reads `options->rank_file`, once the command line has been read. */
void hf_rank_file_apply(struct hf_options *options);
