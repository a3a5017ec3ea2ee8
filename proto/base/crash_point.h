/* Named steps of the protocols, at which a test can have a process killed. They exist only in a build with
 * CRASH_POINTS=1, and each needs its place in the table of tests/faults/chaos/test_crash_points.py.
 *
 * HF_CRASH_AT lists crashes, as "POINT COUNT LAST" each, numbered from 0. Once the crash before has happened, processes
 * count their arrivals at POINT. The one that makes the COUNTth goes on to the point LAST, which is usually the same
 * one. There it makes the file "crashed.NUMBER" in the folder HF_CRASH_FOLDER, and gets SIGKILL. */
#pragma once

void hf_crash_point_reach(const char *name);

#ifdef HF_CRASH_POINTS
#define HF_CRASH_POINT(name) hf_crash_point_reach(name)
#else
#define HF_CRASH_POINT(name) ((void)0)
#endif
