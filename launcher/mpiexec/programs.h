/* The options that belong to one program of a job, and the environment and directory that its ranks get. */
#pragma once

#include "launcher/mpiexec/options.h"

struct hf_program *hf_program_add(struct hf_options *options);
struct hf_program *hf_current_program(struct hf_options *options);

/* Handlers for the option table in options.c. */
void hf_set_directory(struct hf_options *options, const char *option, const char *value);
void hf_set_search_path(struct hf_options *options, const char *option, const char *value);
void hf_set_soft_counts(struct hf_options *options, const char *option, const char *value);
void hf_export_variable(struct hf_options *options, const char *option, const char *value);
void hf_set_variable(struct hf_options *options, const char *option, const char *value);
void hf_set_common_variable(struct hf_options *options, const char *option, const char *value);
void hf_inherit_only(struct hf_options *options, const char *option, const char *value);
void hf_inherit_all(struct hf_options *options, const char *option, const char *value);
void hf_inherit_only_in_common(struct hf_options *options, const char *option, const char *value);

/* Returns the largest number of ranks that the -soft list `counts` allows and that is at most `most`, or 0 if none. */
uint32_t hf_soft_count(const char *counts, uint32_t most);

/* Sets each program's environment and working directory: mpiexec's own, as changed by options such as -env and
 * -wdir. */
void hf_programs_complete(struct hf_options *options);

/* Whether this host has each of the job's programs, and its directory. */
bool hf_programs_exist_here(const Hf__JobSpec *spec);
