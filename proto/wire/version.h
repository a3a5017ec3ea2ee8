/* The versions of Holdfast and of its protocols. A protocol's version changes only when older peers could not
 * understand the new messages. */
#pragma once

#define HF_VERSION "0.1.0"

enum { HF_CONTROL_VERSION = 1 };

/* The version of the protocol between daemons. A release also speaks the previous release's version, so that a cluster
 * can be upgraded one daemon at a time. Adding a field needs no new version, since an older daemon forwards the fields
 * that it does not know. The tests build daemons with other values. */
#ifndef HF_LINK_VERSION
#define HF_LINK_VERSION 2
#define HF_OLDEST_LINK_VERSION 2
#endif
