/* A program that is run without mpiexec starts a private daemon, and becomes the one rank of a job there. */
#pragma once

#include "proto/util.h"

enum { HF_IDENTITY_BYTES = 160, HF_PROGRAM_PATH_BYTES = 4200 };

/* The path of one of Holdfast's programs, as installed with this library. */
int hf_find_own_program(const char *name, char path[HF_PROGRAM_PATH_BYTES]);

/* Writes what mpiexec would have put in HF_RANK_VARIABLE. The daemon goes when this process does. */
int hf_singleton_start(char identity[HF_IDENTITY_BYTES]);
