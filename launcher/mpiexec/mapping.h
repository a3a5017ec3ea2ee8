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
void hf_forbid_oversubscription(struct hf_options *options, const char *option, const char *value);
void hf_set_ranking(struct hf_options *options, const char *option, const char *value);

/* What these options have set, which holds for the whole job. 0 is each one's default. */
struct hf_layout {
    uint32_t settings[9];
};

struct hf_layout hf_mapping_layout(const struct hf_options *options);

/* For an option after the first program, where other launchers take it to be for one program alone. */
void hf_mapping_check_late_option(const struct hf_options *options, const char *option, struct hf_layout before);

/* Once all options are read: settles those that depend on each other, and exits if they clash. */
void hf_mapping_complete(struct hf_options *options);
