/* Data representations: how basic types are stored in a file. */
#pragma once

#include "libmpi/coll/schedule.h"

struct hf_representation;

#define HF_NATIVE "native"

int hf_representation_find(const char *name, const struct hf_representation **found);
const char *hf_representation_name(const struct hf_representation *representation);

/* Implements MPI_Register_datarep or, if `large`, MPI_Register_datarep_c, whose `read` and `write` take an
 * MPI_Count. */
int hf_register_datarep(const char *name, void (*read)(void), void (*write)(void), MPI_Datarep_extent_function *extent,
                        void *state, bool large);

/* Sets `*stored` to `type` as it is laid out in a file of this data representation. The caller releases it. */
int hf_representation_type(const struct hf_representation *representation, const struct hf_datatype *type,
                           struct hf_datatype **stored);

/* Whether data needs conversion when it is written to the file (if `writing`) or read from it. */
bool hf_representation_converts(const struct hf_representation *representation, bool writing);

/* These convert the first `elements` basic elements of `data` to (export) or from (import) the file's representation in
 * the buffer `stored`. `bytes` is their size in the native representation. */
int hf_representation_export(const struct hf_representation *representation, struct hf_data data, MPI_Count elements,
                             void *stored);
int hf_representation_import(const struct hf_representation *representation, struct hf_data data, MPI_Count elements,
                             MPI_Count bytes, void *stored);
