/* The product's version, and that of each protocol, which changes only when old peers cannot follow. */
#pragma once

#define HF_VERSION "0.1.0"

enum {
    HF_CONTROL_VERSION = 1,
    HF_LINK_VERSION = 2,
};
