/* The options that spread ranks over hosts and over the parts of each, for the table of options. */
#pragma once

#include "launcher/mpiexec/options.h"

void hf_set_mapping(struct hf_options *options, const char *option, const char *value);
void hf_set_binding(struct hf_options *options, const char *option, const char *value);
void hf_set_binding_report(struct hf_options *options, const char *option, const char *value);
void hf_set_width(struct hf_options *options, const char *option, const char *value);
void hf_use_threads(struct hf_options *options, const char *option, const char *value);
void hf_map_by_node(struct hf_options *options, const char *option, const char *value);
void hf_map_one_per_node(struct hf_options *options, const char *option, const char *value);
void hf_map_per_package(struct hf_options *options, const char *option, const char *value);
