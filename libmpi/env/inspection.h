/* Answers `holdfast why` and `holdfast groups` from the progress thread, so that a hung job can answer, and a job pays
 * nothing until someone asks. */
#pragma once

/* Call before the progress thread starts. */
void hf_inspection_start(void);
