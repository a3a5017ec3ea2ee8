/* Checkpoint helpers that need protobuf types. Those that do not are in checkpoint_format.h. */
#pragma once

#include "proto/layout/checkpoint_format.h"
#include "types.pb-c.h"

/* Returns the index in `app->argv` of the user's own command, skipping the holdfast-pmix wrapper if mpiexec added
 * it. */
size_t hf_app_first_word(const Hf__App *app);
