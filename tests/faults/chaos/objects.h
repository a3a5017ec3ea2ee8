/* Turns that make a window, a file, a checkpoint or a process. Each returns whether it worked at this rank. */
#pragma once

#include "tests/faults/chaos/messages.h"

static inline bool make_window(struct turn *turn, int length, uint64_t **memory, MPI_Win *win)
{
    MPI_Aint bytes = length * (MPI_Aint)sizeof **memory;
    *memory = in;
    bool made = WORKS(draw(turn, 2) ? MPI_Win_create(in, bytes, sizeof *in, MPI_INFO_NULL, turn->comm, win)
                                    : MPI_Win_allocate(bytes, sizeof *in, MPI_INFO_NULL, turn->comm, memory, win));
    if (made) {
        CHECK_OK(MPI_Win_set_errhandler(*win, MPI_ERRORS_RETURN));
        memset(*memory, 0, (size_t)bytes);
    }
    if (all_agree(turn, made))
        return true;
    if (made) {
        CHECK_OK(MPIX_Win_revoke(*win));
        CHECK_OK(MPI_Win_free(win));
    }
    return false;
}

static inline bool free_window(MPI_Win *win, bool worked)
{
    if (!worked)
        CHECK_OK(MPIX_Win_revoke(*win));
    CHECK_OK(MPI_Win_free(win));
    return worked;
}

/* Every rank adds its words to every other's. */
static inline bool accumulate_everywhere(struct turn *turn)
{
    MPI_Win win;
    uint64_t *memory;
    int length = draw_length(turn), lock = (int[]){0, MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE}[draw(turn, 3)];
    if (!make_window(turn, length, &memory, &win))
        return false;
    fill(turn, out, turn->rank, length);
    bool worked = lock || WORKS(MPI_Win_fence(0, win));
    for (int i = 0, target = turn->rank; worked && i < turn->size; i++, target = (target + 1) % turn->size) {
        worked = !lock || WORKS(MPI_Win_lock(lock, target, 0, win));
        if (worked)
            CHECK_OK(MPI_Accumulate(out, length, MPI_UINT64_T, target, 0, length, MPI_UINT64_T, MPI_SUM, win));
        worked = worked && (!lock || WORKS(MPI_Win_unlock(target, win)));
    }
    worked = worked && WORKS(MPI_Win_fence(0, win));
    if (worked)
        CHECK_OK(MPI_Get(out, length, MPI_UINT64_T, (turn->rank + 1) % turn->size, 0, length, MPI_UINT64_T, win));
    worked = worked && WORKS(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    if (worked) {
        check_sums(turn, memory, turn->size, length);
        check_sums(turn, out, turn->size, length);
    }
    return free_window(&win, worked);
}

static inline bool save_and_restore(struct turn *turn)
{
    MPI_Win win;
    MPI_Count saved, restored;
    uint64_t *memory;
    char name[32];
    int length = 1 + draw_length(turn) / 16;
    snprintf(name, sizeof name, "turn %llu", (unsigned long long)turn->number);
    if (!make_window(turn, length, &memory, &win))
        return false;
    fill(turn, memory, turn->rank, length);
    bool worked = WORKS(MPIX_Win_checkpoint(win, name, &saved));
    memset(memory, 0, length * sizeof *memory);
    /* The nodes with all the copies may be lost. */
    int error = worked ? MPIX_Win_restore(win, name, &restored) : MPI_ERR_IO;
    worked = error != MPI_ERR_IO && WORKS(error);
    if (worked) {
        CHECK_EQUAL(restored, saved);
        check_words(turn, memory, turn->rank, length);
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

/* Ranks write interleaved words, and each reads its neighbour's. */
static inline bool write_and_read(struct turn *turn)
{
    MPI_File file;
    char name[32];
    int length = 1 + draw_length(turn) / 16, next = (turn->rank + 1) % turn->size;
    snprintf(name, sizeof name, "turn.%llu", (unsigned long long)turn->number);
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    bool opened = WORKS(MPI_File_open(turn->comm, name, mode, MPI_INFO_NULL, &file));
    fill(turn, out, turn->rank, length);
    bool worked = all_agree(turn, opened) && WORKS(view_share_of(file, turn, turn->rank)) &&
                  WORKS(MPI_File_write_all(file, out, length, MPI_UINT64_T, MPI_STATUS_IGNORE)) &&
                  WORKS(view_share_of(file, turn, next)) &&
                  WORKS(MPI_File_read_all(file, in, length, MPI_UINT64_T, MPI_STATUS_IGNORE));
    if (worked)
        check_words(turn, in, next, length);
    else if (opened)
        CHECK_OK(MPIX_File_revoke(file));
    return opened && WORKS(MPI_File_close(&file)) && worked;
}

/* Both sides of a spawn: each learns how many the other has. */
static inline bool meet_across(MPI_Comm across)
{
    int one = 1, sum, expected;
    CHECK_OK(MPI_Comm_set_errhandler(across, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Comm_remote_size(across, &expected));
    bool worked = WORKS(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, across));
    CHECK(!worked || sum == expected);
    return worked;
}

static const char *program;

static inline bool spawn_helpers(struct turn *turn)
{
    MPI_Comm across;
    int count = 1 + draw(turn, 2), root = draw(turn, turn->size);
    int error = MPI_Comm_spawn(program, (char *[]){"helper", NULL}, count, MPI_INFO_NULL, root, turn->comm, &across,
                               MPI_ERRCODES_IGNORE);
    bool made = error != MPI_ERR_SPAWN && WORKS(error), worked = all_agree(turn, made) && meet_across(across);
    if (made && !worked)
        CHECK_OK(MPIX_Comm_revoke(across));
    if (made)
        CHECK_OK(MPI_Comm_free(&across));
    return worked;
}
