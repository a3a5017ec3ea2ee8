/* An MPI file view: the bytes of a file that a process sees, as one stream. In these functions a `position` in that
 * stream is measured in bytes, and an `offset` in etypes. */
#pragma once

#include "libmpi/io/representation.h"

struct hf_view {
    MPI_Offset displacement;
    struct hf_datatype *etype, *filetype; /* as the user gave them */
    const struct hf_representation *representation;
    MPI_Count unit;           /* an etype's size in the file */
    struct hf_datatype *tile; /* the filetype, with the type sizes of the file's data representation */
};

/* Checks the arguments and fills in `*view`. The caller must call hf_view_clear, even after an error. */
int hf_view_make(struct hf_view *view, struct hf_datatype *etype, struct hf_datatype *filetype,
                 const char *representation, bool writable);
void hf_view_clear(struct hf_view *view);

/* Sets `*position` to the byte position in the view that lies `offset` etypes after the byte position `origin`. */
int hf_view_position(const struct hf_view *view, MPI_Count origin, MPI_Offset offset, MPI_Count *position);

/* Returns the end of the file as a byte position in the view, rounded up to a whole etype. */
MPI_Count hf_view_end(const struct hf_view *view, MPI_Offset file_size);

/* Makes a datatype whose displacements are the file offsets of the view's `size` bytes that start at `position`. The
 * caller releases the datatype. */
int hf_view_pattern(const struct hf_view *view, MPI_Count position, MPI_Count size, struct hf_datatype **pattern);
int hf_view_address(const struct hf_view *view, MPI_Count position, MPI_Offset *address);
