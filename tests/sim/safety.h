/* What must hold of views and leases at every step. */
#pragma once

#include "tests/sim/world.h"

void safety_reset(void);
void safety_check(struct node *node);

/* The view's members as a mask. */
uint64_t mask_of(const struct hf_view *view);

/* Whether any node has evicted this one. */
bool was_evicted(const struct node *node);
