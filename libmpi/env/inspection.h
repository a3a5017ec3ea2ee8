/* Answers the commands `holdfast why` and `holdfast groups`. The progress thread does the work, so that even a hung
 * program answers, and nothing is collected until someone asks. */
#pragma once

/* Registers the handler for the daemon's queries. Call this before the progress thread starts. */
void hf_inspection_start(void);
