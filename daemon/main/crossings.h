/* Acts on what comes from another private job, and on what is on its way there (daemon/job/gateway.h). */
#pragma once

#include "crossing.pb-c.h"

void hf_crossing_receive(const Hf__Crossing *crossing);
void hf_crossings_view_changed(void);
