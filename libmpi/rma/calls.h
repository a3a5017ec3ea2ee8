/* The MPI calls on an existing window. window.h has those that create and free one. */
#pragma once

#include "libmpi/base/attribute.h"
#include "libmpi/coll/op.h"
#include "libmpi/ft/ft.h"
#include "libmpi/rma/window.h"

/* `request` is NULL except for MPI_Rput, MPI_Rget and the other request-based calls. */
int hf_put(const void *buffer, MPI_Count count, struct hf_datatype *type, int rank, MPI_Aint displacement,
           MPI_Count target_count, struct hf_datatype *target_type, struct hf_win *win, struct hf_request **request);
int hf_get(void *buffer, MPI_Count count, struct hf_datatype *type, int rank, MPI_Aint displacement,
           MPI_Count target_count, struct hf_datatype *target_type, struct hf_win *win, struct hf_request **request);
int hf_accumulate(const void *buffer, MPI_Count count, struct hf_datatype *type, int rank, MPI_Aint displacement,
                  MPI_Count target_count, struct hf_datatype *target_type, struct hf_op *op, struct hf_win *win,
                  struct hf_request **request);
int hf_get_accumulate(const void *buffer, MPI_Count count, MPI_Datatype handle, void *result, MPI_Count result_count,
                      struct hf_datatype *result_type, int rank, MPI_Aint displacement, MPI_Count target_count,
                      struct hf_datatype *target_type, struct hf_op *op, struct hf_win *win,
                      struct hf_request **request);
int hf_fetch_and_op(const void *buffer, void *result, struct hf_datatype *type, int rank, MPI_Aint displacement,
                    struct hf_op *op, struct hf_win *win);
int hf_compare_and_swap(const void *buffer, const void *expected, void *result, struct hf_datatype *type, int rank,
                        MPI_Aint displacement, struct hf_win *win);

int hf_win_fence(int assertions, struct hf_win *win);
int hf_win_post(struct hf_group *group, int assertions, struct hf_win *win);
int hf_win_start(struct hf_group *group, int assertions, struct hf_win *win);
int hf_win_complete(struct hf_win *win);

/* MPI_Win_wait if `flag` is NULL, and otherwise MPI_Win_test. */
int hf_win_wait(struct hf_win *win, int *flag);

int hf_win_lock(int lock_type, int rank, int assertions, struct hf_win *win);
int hf_win_unlock(int rank, struct hf_win *win);
int hf_win_lock_all(int assertions, struct hf_win *win);
int hf_win_unlock_all(struct hf_win *win);
int hf_win_flush(int rank, struct hf_win *win, bool locally);
int hf_win_flush_all(struct hf_win *win, bool locally);
int hf_win_sync(struct hf_win *win);

int hf_win_attach(struct hf_win *win, void *base, MPI_Aint size);
int hf_win_detach(struct hf_win *win, const void *base);

int hf_win_shared_query(struct hf_win *win, int rank, MPI_Aint *size, MPI_Count *disp_unit, void *base_out);
int hf_win_get_group(struct hf_win *win, struct hf_group **group);
int hf_win_get_attr(struct hf_win *win, int keyval, void *value_out, int *found);
int hf_win_set_name(struct hf_win *win, const char *name);
int hf_win_set_info(struct hf_win *win, const struct hf_info *info);
int hf_win_get_info(struct hf_win *win, struct hf_info **info);
