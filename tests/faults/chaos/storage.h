/* Turns with a checkpoint or a file. Each returns whether it worked at this rank. */
#pragma once

#include "tests/faults/chaos/windows.h"

#define CHECKPOINT "words"

static MPI_Count last_saved;

/* Each part has the number of the turn that saved it, and then that turn's words. The job must have more copies than
 * it loses nodes. Returns that number, or 0. */
static inline uint64_t check_last_checkpoint(const struct turn *turn)
{
    MPI_Count version;
    MPI_Aint bytes;
    int ranks;
    struct turn saving = {0};
    CHECK_OK(MPIX_Checkpoint_query(CHECKPOINT, 0, &version, &ranks, &bytes));
    CHECK(version >= last_saved);
    for (int i = 0; version && i < 2; i++) {
        int owner = (turn->rank + i) % ranks;
        CHECK_OK(MPIX_Checkpoint_read(CHECKPOINT, version, owner, 0, bytes, in));
        CHECK(!i || *in == saving.number);
        saving.number = *in;
        check_words(&saving, in + 1, owner, (int)(bytes / (MPI_Aint)sizeof *in) - 1);
    }
    return saving.number;
}

static inline bool save_somehow(struct turn *turn, MPI_Win win, void *memory, MPI_Aint bytes, MPI_Count *saved)
{
    MPI_Request request;
    if (turn->number % 4 == 0)
        CHECK_OK(MPIX_Checkpoint_delete("never saved"));
    if (turn->number % 3 == 0)
        return WORKS(MPIX_Win_checkpoint(win, CHECKPOINT, saved));
    if (turn->number % 3 == 1)
        CHECK_OK(MPIX_Win_icheckpoint(win, CHECKPOINT, saved, &request));
    else
        CHECK_OK(MPIX_Comm_icheckpoint(turn->comm, CHECKPOINT, 1, &memory, &bytes, saved, &request));
    return WORKS(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static inline bool save_and_restore(struct turn *turn)
{
    MPI_Win win;
    MPI_Count saved, restored;
    uint64_t *memory;
    int length = 1 + draw_length(turn) / (turn->number % 2 ? 16 : 2);
    if (!make_window(turn, 1 + length, &memory, &win))
        return false;
    *memory = turn->number;
    fill(turn, memory + 1, turn->rank, length);
    bool worked = save_somehow(turn, win, memory, (1 + length) * (MPI_Aint)sizeof *memory, &saved);
    if (worked) {
        CHECK(saved > last_saved);
        last_saved = saved;
    }
    memset(memory + 1, 0, length * sizeof *memory);
    worked = worked && WORKS(MPIX_Win_restore(win, CHECKPOINT, &restored));
    if (worked) {
        CHECK_EQUAL(restored, saved);
        check_words(turn, memory + 1, turn->rank, length);
    }
    return free_window(&win, worked);
}

static inline int view_share_of(MPI_File file, const struct turn *turn, int owner)
{
    MPI_Datatype spaced;
    CHECK_OK(MPI_Type_create_resized(MPI_UINT64_T, 0, turn->size * (MPI_Aint)sizeof *in, &spaced));
    CHECK_OK(MPI_Type_commit(&spaced));
    int error = MPI_File_set_view(file, owner * (MPI_Offset)sizeof *in, MPI_UINT64_T, spaced, "native", MPI_INFO_NULL);
    CHECK_OK(MPI_Type_free(&spaced));
    return error;
}

static inline bool exchange_interleaved(const struct turn *turn, MPI_File file, int length, int next)
{
    return WORKS(view_share_of(file, turn, turn->rank)) &&
           WORKS(MPI_File_write_all(file, out, length, MPI_UINT64_T, MPI_STATUS_IGNORE)) &&
           WORKS(view_share_of(file, turn, next)) &&
           WORKS(MPI_File_read_all(file, in, length, MPI_UINT64_T, MPI_STATUS_IGNORE));
}

static inline bool exchange_in_order(MPI_File file, int length, int next)
{
    return WORKS(MPI_File_write_ordered(file, out, length, MPI_UINT64_T, MPI_STATUS_IGNORE)) &&
           WORKS(MPI_File_set_view(file, 0, MPI_UINT64_T, MPI_UINT64_T, "native", MPI_INFO_NULL)) &&
           WORKS(MPI_File_read_at(file, (MPI_Offset)next * length, in, length, MPI_UINT64_T, MPI_STATUS_IGNORE));
}

/* Each rank reads the words that its neighbour wrote. */
static inline bool write_and_read(struct turn *turn)
{
    MPI_File file;
    char name[32];
    int length = 1 + draw_length(turn) / 16, next = (turn->rank + 1) % turn->size;
    snprintf(name, sizeof name, "turn.%llu", (unsigned long long)turn->number);
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    bool opened = WORKS(MPI_File_open(turn->comm, name, mode, MPI_INFO_NULL, &file));
    fill(turn, out, turn->rank, length);
    bool worked = all_agree(turn, opened) && (draw(turn, 3) ? exchange_interleaved(turn, file, length, next)
                                                            : exchange_in_order(file, length, next));
    if (worked)
        check_words(turn, in, next, length);
    else if (opened)
        CHECK_OK(MPIX_File_revoke(file));
    return opened && WORKS(MPI_File_close(&file)) && worked;
}
