/* The defaults of --node-timeout and --pause-limit. */
#pragma once

enum { HF_DEFAULT_NODE_TIMEOUT_MS = 3000, HF_DEFAULT_PAUSE_LIMIT_MS = 600 * 1000 };
