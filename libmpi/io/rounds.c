/* The rounds of two-phase I/O. In round n each aggregator buffers the nth chunk, or "window", of its file domain, and
 * data goes directly between that buffer and the ranks' buffers. A rank skips the rounds in which it has no data.
 * Skipping cannot deadlock, since all ranks run their rounds in increasing order. An aggregator that gets an I/O error
 * carries on, and the ranks learn of the error at the end. */
#include <stdlib.h>

#include "libmpi/io/exchange.h"
#include "libmpi/io/storage.h"
#include "libmpi/io/team.h"
#include "proto/base/crash_point.h"

#define NO_ROUND INT64_MAX

enum { MARKS_AT_ONCE = 16 * HF_KIB };

static MPI_Count next_round(const struct hf_stream *streams, size_t count, MPI_Count window_bytes, MPI_Count round)
{
    for (size_t i = 0; i < count; i++) {
        const struct hf_stream *stream = &streams[i];
        if (stream->end < stream->pattern->size)
            round = HF_MIN(round, (hf_layout_address_of(stream->pattern->layout, stream->end) - stream->domain) /
                                      window_bytes);
    }
    return round;
}

static void advance(struct hf_stream *streams, size_t count, MPI_Count window_bytes, MPI_Count round)
{
    for (size_t i = 0; i < count; i++) {
        streams[i].begin = streams[i].end;
        streams[i].end =
            hf_layout_bytes_below(streams[i].pattern->layout, streams[i].domain + (round + 1) * window_bytes);
    }
}

/* Sets the file range that this aggregator buffers in this round, from the first to the last byte that any rank
 * accesses in it, and grows the buffer to fit. */
static int frame_window(struct hf_exchange *exchange)
{
    MPI_Offset start = INT64_MAX, end = 0;
    for (size_t i = 0; i < exchange->served_count; i++) {
        const struct hf_stream *stream = &exchange->served[i];
        if (stream->begin < stream->end) {
            start = HF_MIN(start, hf_layout_address_of(stream->pattern->layout, stream->begin));
            end = HF_MAX(end, hf_layout_address_of(stream->pattern->layout, stream->end - 1) + 1);
        }
    }
    exchange->window_start = HF_MIN(start, end);
    exchange->window_end = end;
    MPI_Count needed = (end - exchange->window_start) * (exchange->piece->writing ? 2 : 1);
    if (needed <= exchange->room)
        return MPI_SUCCESS;
    free(exchange->window);
    exchange->window = malloc((size_t)needed);
    exchange->room = needed;
    return exchange->window ? MPI_SUCCESS : hf_out_of_memory((size_t)needed);
}

static int read_window(struct hf_exchange *exchange)
{
    const struct hf_file *file = exchange->piece->file;
    MPI_Count size = exchange->window_end - exchange->window_start, got = 0;
    int error = hf_storage_read(file, exchange->window, size, exchange->window_start, &got);
    HF_CRASH_POINT("file.window_read");
    if (got == size)
        return MPI_SUCCESS;
    memset(exchange->window + got, 0, (size_t)(size - got));
    return error ? error
                 : hf_fail(MPI_ERR_IO, "the file is shorter at rank %d than at another: %s", file->comm->rank,
                           file->path);
}

/* Sets `mask[i]` to 1 if some rank supplied byte i of the aggregator's buffer, and otherwise to 0. Adding up the ranks'
 * sizes would not show whether there are gaps, since their writes may overlap. */
static void mark_given(const struct hf_exchange *exchange, char *mask, size_t size)
{
    static char marks[MARKS_AT_ONCE];
    if (!marks[0])
        memset(marks, 1, sizeof marks);
    memset(mask, 0, size);
    for (size_t i = 0; i < exchange->served_count; i++) {
        const struct hf_stream *stream = &exchange->served[i];
        struct hf_cursor cursor = hf_cursor_on_host(hf_offset(mask, -exchange->window_start), 1, stream->pattern);
        for (cursor.position = (size_t)stream->begin; cursor.position < (size_t)stream->end;)
            hf_cursor_unpack(&cursor, marks, HF_MIN((size_t)stream->end - cursor.position, sizeof marks));
    }
}

/* Writes the aggregator's buffer to the file, skipping the gaps that no rank supplied. Filling the gaps by
 * read-modify-write instead could undo another process's write. */
static int write_window(struct hf_exchange *exchange)
{
    MPI_Count size = exchange->window_end - exchange->window_start, written = 0;
    if (!size)
        return MPI_SUCCESS;
    char *mask = exchange->window + size, *end = mask + size;
    HF_CRASH_POINT("file.writing_window");
    mark_given(exchange, mask, (size_t)size);
    for (char *given = mask, *gap; given; given = memchr(gap, 1, (size_t)(end - gap))) {
        gap = memchr(given, 0, (size_t)(end - given));
        gap = gap ? gap : end;
        HF_TRY(hf_storage_write(exchange->piece->file, exchange->window + (given - mask), gap - given,
                                exchange->window_start + (given - mask), &written));
    }
    return MPI_SUCCESS;
}

/* Sets `*data` to a part of the array of `type` at `buffer`: the `size` bytes that would be packed at offset
 * `position`. The schedule keeps the new datatype alive until the round ends. */
static int cut(const struct hf_exchange *exchange, const void *buffer, const struct hf_datatype *type,
               MPI_Count position, MPI_Count size, struct hf_data *data)
{
    struct hf_datatype *slice;
    HF_TRY(hf_type_slice(type, 0, position, size, &slice));
    hf_schedule_hold(exchange->team.schedule, slice);
    hf_release(slice);
    *data = HF_DATA(buffer, 1, slice);
    return MPI_SUCCESS;
}

/* Schedules this round's messages for one of this rank's two roles: as an aggregator if `serving`, and otherwise as the
 * owner of data. What the rank would exchange with itself is returned in `local` instead. */
static int plan_side(const struct hf_exchange *exchange, bool serving, struct hf_data *local)
{
    const struct hf_piece *piece = exchange->piece;
    const struct hf_stream *streams = serving ? exchange->served : exchange->own;
    for (size_t i = 0; i < (serving ? exchange->served_count : exchange->own_count); i++) {
        const struct hf_stream *stream = &streams[i];
        MPI_Count size = stream->end - stream->begin;
        struct hf_data data;
        if (!size)
            continue;
        HF_TRY(serving
                   ? cut(exchange, hf_offset(exchange->window, -exchange->window_start), stream->pattern, stream->begin,
                         size, &data)
                   : cut(exchange, piece->data.buffer, piece->data.type, stream->first + stream->begin, size, &data));
        if (stream->peer == exchange->team.rank)
            *local = data;
        else if (serving == piece->writing)
            hf_team_receive(&exchange->team, stream->peer, data);
        else
            hf_team_send(&exchange->team, stream->peer, data);
    }
    return MPI_SUCCESS;
}

static int plan_round(struct hf_exchange *exchange, MPI_Count round)
{
    bool writing = exchange->piece->writing;
    advance(exchange->own, exchange->own_count, exchange->window_bytes, round);
    advance(exchange->served, exchange->served_count, exchange->window_bytes, round);
    HF_TRY(frame_window(exchange));
    if (!writing) {
        int error = read_window(exchange);
        exchange->own_error = exchange->own_error ? exchange->own_error : error;
    }
    struct hf_data from = {0}, to = {0};
    HF_TRY(plan_side(exchange, writing, &to));
    HF_TRY(plan_side(exchange, !writing, &from));
    if (from.type)
        hf_schedule_copy(exchange->team.schedule, from, to);
    hf_schedule_call(exchange->team.schedule, hf_exchange_round, exchange);
    return MPI_SUCCESS;
}

int hf_exchange_round(void *argument)
{
    struct hf_exchange *exchange = argument;
    hf_schedule_forget_past(exchange->team.schedule);
    if (exchange->piece->writing && !exchange->own_error)
        exchange->own_error = write_window(exchange);
    MPI_Count round = next_round(exchange->own, exchange->own_count, exchange->window_bytes, NO_ROUND);
    round = next_round(exchange->served, exchange->served_count, exchange->window_bytes, round);
    if (round != NO_ROUND) {
        int error = plan_round(exchange, round);
        return error ? hf_exchange_abandon(exchange, error) : MPI_SUCCESS;
    }
    /* End with an allreduce of the errors, so that no rank returns before its data is in the file. */
    hf_storage_refresh(exchange->piece->file);
    exchange->outcome = exchange->own_error;
    hf_plan_greatest(&exchange->team, &exchange->outcome, 1);
    return MPI_SUCCESS;
}
