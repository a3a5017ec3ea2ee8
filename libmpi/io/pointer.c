#include "libmpi/io/pointer.h"

#include <stdlib.h>

#include "libmpi/io/storage.h"
#include "libmpi/io/team.h"

int hf_pointer_claim_in_order(struct hf_file *file, MPI_Count bytes, MPI_Count *position)
{
    struct hf_comm *comm = file->comm;
    MPI_Count *claims = hf_reallocate(NULL, (size_t)comm->size, sizeof *claims), before = 0, total = 0;
    claims[comm->rank] = bytes;
    struct hf_team team = hf_file_team(comm, HF_BLOCKING);
    hf_plan_allgather(&team, HF_DATA(claims, 1, HF_TYPE(MPI_COUNT)));
    int error = hf_schedule_finish(team.schedule);
    for (int rank = 0; rank < comm->size && !error; rank++) {
        hf_pointer_advance(&before, rank < comm->rank ? claims[rank] : 0);
        hf_pointer_advance(&total, claims[rank]);
    }
    free(claims);
    HF_TRY(error);
    /* Rank 0 can now advance the shared pointer. Every rank has entered the allgather, so all their earlier updates of
     * the pointer have been applied. */
    *position = comm->rank ? 0 : hf_pointer_advance(&file->shared_position, total);
    HF_TRY(hf_share_greatest(comm, MPI_SUCCESS, position));
    hf_pointer_advance(position, before);
    return MPI_SUCCESS;
}

static int seek(const struct hf_file *file, MPI_Count *pointer, MPI_Offset offset, int whence)
{
    MPI_Count origin = whence == MPI_SEEK_CUR ? *pointer : 0;
    if (whence == MPI_SEEK_END) {
        HF_TRY(hf_file_get_size(file, &origin));
        origin = hf_view_end(&file->view, origin);
    }
    return hf_view_position(&file->view, origin, offset, pointer);
}

static int check_seek(const struct hf_file *file, int whence)
{
    if (whence != MPI_SEEK_SET && whence != MPI_SEEK_CUR && whence != MPI_SEEK_END)
        return hf_bad_value(MPI_ERR_ARG, "whence", whence, "MPI_SEEK_SET, _CUR or _END");
    return hf_file_check_seekable(file);
}

int hf_file_seek(struct hf_file *file, MPI_Offset offset, int whence)
{
    HF_TRY(check_seek(file, whence));
    return seek(file, &file->position, offset, whence);
}

int hf_file_seek_shared(struct hf_file *file, MPI_Offset offset, int whence)
{
    /* The end of the file must count every node's writes, and what is read next is usually theirs. */
    hf_storage_refresh(file);
    HF_TRY(hf_check_same(file->comm, check_seek(file, whence), "offset", offset));
    hf_storage_refresh(file);
    return hf_share_outcome(file->comm,
                            file->comm->rank ? MPI_SUCCESS : seek(file, &file->shared_position, offset, whence));
}

int hf_file_get_position(const struct hf_file *file, MPI_Offset *offset)
{
    HF_TRY(hf_file_check_seekable(file));
    *offset = file->position / file->view.unit;
    return MPI_SUCCESS;
}

int hf_file_get_position_shared(struct hf_file *file, MPI_Offset *offset)
{
    MPI_Count position = 0;
    HF_TRY(hf_pointer_claim(file, 0, &position));
    *offset = position / file->view.unit;
    return MPI_SUCCESS;
}

int hf_file_get_byte_offset(const struct hf_file *file, MPI_Offset offset, MPI_Offset *address)
{
    MPI_Count position = 0;
    HF_TRY(hf_view_position(&file->view, 0, offset, &position));
    return hf_view_address(&file->view, position, address);
}
