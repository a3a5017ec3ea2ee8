#pragma once

/* Call once this process logs its changes, so that the programs that it runs do too. */
void hf_exec_calls_start(void);
