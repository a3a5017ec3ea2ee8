#pragma once

#include "proto/cli/usage.h"
