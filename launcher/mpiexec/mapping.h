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

/* A snapshot of the mapping settings, which apply to the whole job. A value of 0 means that a setting is at its
 * default. */
struct hf_layout {
    uint32_t settings[9];
};

struct hf_layout hf_mapping_layout(const struct hf_options *options);

/* Checks an option that follows the first program on the command line. Other launchers would apply a mapping option
 * there to one program, but Holdfast applies it to the whole job. So this warns if the option changed the mapping, and
 * exits if it overrode an earlier option. `before` is the snapshot taken before the option was applied. */
void hf_mapping_check_late_option(const struct hf_options *options, const char *option, struct hf_layout before);

/* Call after all options are read. Resolves the mapping options that depend on each other, and exits if they clash. */
void hf_mapping_complete(struct hf_options *options);
