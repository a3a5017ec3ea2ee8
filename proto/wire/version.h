/* The product's version, and that of each protocol, which changes only when old peers cannot follow. */
#pragma once

#define HF_VERSION "0.1.0"

enum {
    HF_CONTROL_VERSION = 1,
    /* A release speaks its predecessor's version too, so that a cluster can be upgraded one daemon at a time. Fields
     * may be added within a version, since a daemon passes on those that it does not know. */
    HF_LINK_VERSION = 2,
    HF_OLDEST_LINK_VERSION = 2,
};
