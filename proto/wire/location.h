/* A location is a code address in a form that means the same in every process: "OFFSET:BUILD-ID:PATH". The first two
 * are hexadecimal, and the second may be empty. holdfast-symbols turns locations into functions and lines. */
#pragma once

#define HF_SYMBOLS_PROGRAM "holdfast-symbols"

enum {
    HF_LOCATION_BYTES = 512,
    HF_STACK_DEPTH = 64,
    /* The longest text of a crashed thread's stack. */
    HF_CRASH_TEXT_BYTES = 6000,
    HF_PROFILE_BYTES = 2 << 20,
};
