#pragma once

/* Takes on the identity (HF_RANK_VARIABLE) of the process that this one was restored in. */
void hf_wrapped_restored(const char *identity);
