/* Data representations: how basic types are stored in a file. */
#pragma once

#include "libmpi/coll/schedule.h"

struct hf_representation;

#define HF_NATIVE "native"

int hf_representation_find(const char *name, const struct hf_representation **found);
const char *hf_representation_name(const struct hf_representation *representation);

/* `large` is set for MPI_Register_datarep_c, whose `read` and `write` take an MPI_Count. */
int hf_register_datarep(const char *name, void (*read)(void), void (*write)(void), MPI_Datarep_extent_function *extent,
                        void *state, bool large);

/* `type` as it is laid out in a file. The caller releases it. */
int hf_representation_type(const struct hf_representation *representation, const struct hf_datatype *type,
                           struct hf_datatype **stored);

/* Whether bytes change on their way to or from the file. */
bool hf_representation_converts(const struct hf_representation *representation, bool writing);

/* Convert the first `elements` basic elements to or from the file's format in `stored`. They take `bytes` in memory. */
int hf_representation_export(const struct hf_representation *representation, struct hf_data data, MPI_Count elements,
                             void *stored);
int hf_representation_import(const struct hf_representation *representation, struct hf_data data, MPI_Count elements,
                             MPI_Count bytes, void *stored);
