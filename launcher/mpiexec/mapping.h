/* The handlers of the options that map and bind ranks to hosts, and to their packages, caches and cores. */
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

/* A snapshot of the mapping settings, which apply to the whole job. 0 is each one's default. */
struct hf_layout {
    uint32_t settings[9];
};

struct hf_layout hf_mapping_layout(const struct hf_options *options);

/* Checks an option that comes after the first program, which other launchers would apply to one program alone. Exits if
 * it overrides a setting in `before`, and warns if it adds one. */
void hf_mapping_check_late_option(const struct hf_options *options, const char *option, struct hf_layout before);

/* Once all options are read: settles those that depend on each other, and exits if they clash. */
void hf_mapping_complete(struct hf_options *options);
