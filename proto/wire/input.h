/* How much of a job's standard input every daemon keeps, so that it outlives mpiexec's node. */
#pragma once

#include "proto/base/util.h"

enum { HF_KEPT_INPUT_BYTES = 8 * HF_MIB };
