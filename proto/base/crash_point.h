/* Crash points are named steps of the protocols, at which a test can have a process killed. They exist only in a build
 * with CRASH_POINTS=1. Each must be listed in the table in tests/faults/chaos/test_crash_points.py.
 *
 * The environment variable HF_CRASH_AT lists the crashes, which are numbered from 0. Each is written as "POINT COUNT
 * LAST". Once the previous crash has happened, arrivals at POINT are counted over all processes together. The process
 * that makes arrival number COUNT runs on until the point named LAST, which is usually POINT itself. There it creates
 * the file "crashed.NUMBER" in the folder that HF_CRASH_FOLDER names, and kills itself with SIGKILL. */
#pragma once

void hf_crash_point_reach(const char *name);

#ifdef HF_CRASH_POINTS
#define HF_CRASH_POINT(name) hf_crash_point_reach(name)
#else
#define HF_CRASH_POINT(name) ((void)0)
#endif
