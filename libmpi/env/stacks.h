/* The call stacks of the program's threads, for `holdfast stacks`. */
#pragma once

#include "libmpi/client/inquiries.h"

void hf_stacks_list(struct hf_inspection *inspection);
