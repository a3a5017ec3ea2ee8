/* How much of a job's standard input its daemons keep, so that a restart can replay it even if mpiexec's node is
 * lost. */
#pragma once

#include "proto/base/util.h"

enum { HF_KEPT_INPUT_BYTES = 8 * HF_MIB };
