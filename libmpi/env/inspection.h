/* Answers `holdfast why` and `holdfast groups`, from the library's thread, so that a job pays nothing until someone
 * asks and can answer when it is hung. */
#pragma once

/* Call before the library's thread starts. */
void hf_inspection_start(void);
