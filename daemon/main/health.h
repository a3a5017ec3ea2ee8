/* Runs the administrator's health check again and again. It drains this node while the check fails. */
#pragma once

#include <stdint.h>

void hf_health_start(const char *command, uint64_t every_ms);
