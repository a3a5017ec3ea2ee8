/* An open file. Each rank has its own file descriptor, and the ranks share an internal communicator. */
#pragma once

#include "libmpi/coll/coll.h"
#include "libmpi/core/info.h"
#include "libmpi/io/view.h"

/* The hints for two-phase collective I/O. */
struct hf_aggregation {
    MPI_Count window_bytes;
    MPI_Count long_run_bytes;   /* aggregation is skipped if the average contiguous block is at least this long */
    MPI_Count most_aggregators; /* 0 turns aggregation off */
};

struct hf_file {
    struct hf_object object;
    struct hf_comm *comm;
    int descriptor, mode;
    char *path; /* absolute */
    char *name; /* as it was opened */
    bool atomic;
    bool unsynced; /* this process has written since its last fsync */
    bool is_new;   /* this process may have created the file, and has not yet synced its folder */
    bool syncs_on_close;
    bool is_local;       /* the file system is local to this node */
    bool caches_loosely; /* NFS: a node's cache is flushed and revalidated only when it takes a file lock */
    /* Write-back to disk has been started for the offsets below `write_back_end`. `dirty_bytes` counts the bytes
     * written since write-back was last considered. */
    _Atomic MPI_Count write_back_end, dirty_bytes;
    struct hf_aggregation aggregation;
    struct hf_view view;
    /* The individual and the shared file pointer, counted in bytes visible through the file view. `shared_position` is
     * valid only at rank 0. */
    MPI_Count position, shared_position;
    struct hf_pointer_service *service;
    struct hf_split {
        int how; /* 0 when no split collective has begun */
        int error;
        MPI_Count bytes;
    } split;
};

/* Returns the object whose error handler a call on `file` uses: the file itself or, if `file` is NULL (MPI_FILE_NULL),
 * a static object that holds the default handler for files. */
struct hf_object *hf_file_or_default(struct hf_file *file);

int hf_file_open(struct hf_comm *comm, const char *name, int mode, const struct hf_info *info, struct hf_file **opened);
int hf_file_close(struct hf_file **closed);
int hf_file_delete(const char *name);

int hf_file_set_size(struct hf_file *file, MPI_Offset size);
int hf_file_preallocate(struct hf_file *file, MPI_Offset size);
int hf_file_get_size(const struct hf_file *file, MPI_Offset *size);
int hf_file_sync(struct hf_file *file);
int hf_file_set_atomicity(struct hf_file *file, int atomic);

/* Applies the hints in `info`. Invalid values are ignored, as the standard allows. */
void hf_file_take_hints(struct hf_file *file, const struct hf_info *info);
int hf_file_permissions(const struct hf_info *info);
int hf_file_set_info(struct hf_file *file, const struct hf_info *info);
int hf_file_get_info(const struct hf_file *file, struct hf_info **info);

int hf_file_set_view(struct hf_file *file, MPI_Offset displacement, struct hf_datatype *etype,
                     struct hf_datatype *filetype, const char *representation, const struct hf_info *info);
int hf_file_get_view(const struct hf_file *file, MPI_Offset *displacement, struct hf_datatype **etype,
                     struct hf_datatype **filetype, char *representation);
int hf_file_get_type_extent(const struct hf_file *file, const struct hf_datatype *type, MPI_Count *extent);

/* Fails for a file that was opened as MPI_MODE_SEQUENTIAL. */
int hf_file_check_seekable(const struct hf_file *file);

/* Returns MPIX_ERR_REVOKED if the file has been revoked. */
int hf_file_check_revoked(const struct hf_file *file);
