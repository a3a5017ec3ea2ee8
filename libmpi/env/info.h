/* The calls on info objects. All are allowed before MPI_Init and after MPI_Finalize. */
#pragma once

#include "libmpi/core/info.h"

int hf_info_dup(const struct hf_info *model, struct hf_info **copy);
int hf_info_free(struct hf_info **info);
int hf_info_set(struct hf_info *info, const char *key, const char *value);
int hf_info_delete(struct hf_info *info, const char *key);
int hf_info_get_string(const struct hf_info *info, const char *key, int *room, char *value, int *found);
int hf_info_get(const struct hf_info *info, const char *key, int length, char *value, int *found);
int hf_info_get_valuelen(const struct hf_info *info, const char *key, int *length, int *found);
int hf_info_get_nthkey(const struct hf_info *info, int index, char *key);

/* MPI_Info_create_env. If `argv` is NULL, the arguments that the process was started with are used. */
int hf_info_create_env(int argc, char *const argv[], struct hf_info **info);

/* Fills MPI_INFO_ENV, once the process has joined its job. */
void hf_info_fill_environment(void);
