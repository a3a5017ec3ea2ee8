#pragma once

/* Makes the programs that this process runs log their changes to files too. Call it when this process starts
 * logging. */
void hf_exec_calls_start(void);
