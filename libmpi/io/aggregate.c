/* Plans two-phase I/O. The ranks allgather their hf_summary, and all compute the same division of the file into
 * domains, one for each aggregator. Each rank then sends each aggregator its file offsets in that domain as a
 * serialized datatype, which is a few words if they are regular. Both sides then know what every round transfers.
 *
 * The whole operation is one collective schedule. Its callbacks append the later steps, which depend on data
 * received. */
#include <stdlib.h>

#include "libmpi/datatype/serial.h"
#include "libmpi/ft/ft.h"
#include "libmpi/io/exchange.h"
#include "libmpi/io/storage.h"
#include "libmpi/io/team.h"
#include "proto/base/crash_point.h"

/* File domains are aligned to the usual stripe size of parallel file systems. */
enum { DOMAIN_ALIGNMENT = HF_MIB };

/* Accesses beyond this offset are not aggregated, so that rounding a domain's end up cannot overflow. */
#define LAST_AGGREGATED_BYTE (INT64_MAX / 2)

struct domains {
    MPI_Offset start, end;
    MPI_Count size;
    int count;
};

int hf_exchange_abandon(struct hf_exchange *exchange, int error)
{
    exchange->fatal_error = error;
    return hf_comm_revoke(exchange->piece->file->comm);
}

/* Divides the accessed range of the file among the aggregators. Returns false if independent I/O would be faster. */
static bool divide(const struct hf_exchange *exchange, struct domains *domains)
{
    __int128 bytes = 0, runs = 0, spans = 0;
    MPI_Offset low = INT64_MAX, high = 0, file_size = 0;
    int members = 0;
    for (const struct hf_summary *each = exchange->summaries; each < exchange->summaries + exchange->team.size;
         each++) {
        file_size = HF_MAX(file_size, each->file_size);
        if (!each->bytes)
            continue;
        members++;
        bytes += each->bytes;
        runs += each->runs;
        spans += each->high - each->low;
        low = HF_MIN(low, each->low);
        high = HF_MAX(high, each->high);
    }
    struct hf_aggregation hints = exchange->summaries[0].hints;
    bool interleaved = members && spans > high - low;
    if (members < 2 || !hints.most_aggregators || bytes / runs >= hints.long_run_bytes ||
        (!interleaved && runs > members))
        return false;
    MPI_Count alignment = HF_MIN(hints.window_bytes, DOMAIN_ALIGNMENT);
    domains->start = low / alignment * alignment;
    domains->end = exchange->piece->writing ? high : HF_MIN(high, file_size);
    MPI_Count units = (domains->end - domains->start + alignment - 1) / alignment;
    if (units <= 0)
        return false;
    MPI_Count units_each = (units + hints.most_aggregators - 1) / hints.most_aggregators;
    domains->size = units_each * alignment;
    domains->count = (int)((units + units_each - 1) / units_each);
    return true;
}

static bool reaches(const struct hf_summary *summary, MPI_Offset start, MPI_Offset end)
{
    return summary->bytes && summary->low < end && summary->high > start;
}

static int open_own_stream(struct hf_exchange *exchange, int aggregator, MPI_Offset start, MPI_Offset end)
{
    const struct hf_datatype *pattern = exchange->piece->pattern;
    struct hf_stream *stream = HF_APPEND(exchange->own, exchange->own_count);
    *stream = (struct hf_stream){aggregator, start, .first = hf_layout_bytes_below(pattern->layout, start)};
    MPI_Count size = hf_layout_bytes_below(pattern->layout, end) - stream->first;
    exchange->bytes += size;
    return hf_type_slice(pattern, 0, stream->first, size, &stream->pattern);
}

static int open_streams(struct hf_exchange *exchange, const struct domains *domains)
{
    const struct hf_team *team = &exchange->team;
    for (int i = 0; i < domains->count; i++) {
        /* Space the aggregators evenly over the ranks, which also spreads them over the nodes. */
        int aggregator = (int)((MPI_Count)i * team->size / domains->count);
        MPI_Offset start = domains->start + i * domains->size, end = HF_MIN(start + domains->size, domains->end);
        struct hf_datatype *own = NULL;
        if (reaches(&exchange->summaries[team->rank], start, end)) {
            HF_TRY(open_own_stream(exchange, aggregator, start, end));
            own = exchange->own[exchange->own_count - 1].pattern;
        }
        for (int rank = 0; aggregator == team->rank && rank < team->size; rank++)
            if (reaches(&exchange->summaries[rank], start, end))
                *HF_APPEND(exchange->served, exchange->served_count) =
                    (struct hf_stream){rank, start, .pattern = rank == team->rank ? hf_retain(own) : NULL};
    }
    return MPI_SUCCESS;
}

static int read_patterns(void *argument)
{
    struct hf_exchange *exchange = argument;
    for (struct hf_stream *stream = exchange->served; stream < exchange->served + exchange->served_count; stream++) {
        int error = stream->pattern
                        ? MPI_SUCCESS
                        : hf_type_deserialize(stream->description, (size_t)stream->description_size, &stream->pattern);
        if (error)
            return hf_exchange_abandon(exchange, error);
    }
    HF_CRASH_POINT("file.patterns_shared");
    return hf_exchange_round(exchange);
}

static int send_patterns(void *argument)
{
    struct hf_exchange *exchange = argument;
    const struct hf_team *team = &exchange->team;
    for (size_t i = 0; i < exchange->served_count; i++) {
        struct hf_stream *stream = &exchange->served[i];
        if (stream->peer == team->rank)
            continue;
        if (!(stream->description = malloc((size_t)stream->description_size)))
            return hf_exchange_abandon(exchange, hf_out_of_memory((size_t)stream->description_size));
        hf_team_receive(team, stream->peer, HF_BYTES(stream->description, stream->description_size));
    }
    for (size_t i = 0; i < exchange->own_count; i++) {
        const struct hf_stream *stream = &exchange->own[i];
        if (stream->peer != team->rank)
            hf_team_send(team, stream->peer, HF_BYTES(stream->pattern->serial, stream->description_size));
    }
    hf_schedule_call(team->schedule, read_patterns, exchange);
    return MPI_SUCCESS;
}

static int plan_pattern_sizes(struct hf_exchange *exchange)
{
    const struct hf_team *team = &exchange->team;
    for (size_t i = 0; i < exchange->served_count; i++) {
        struct hf_stream *stream = &exchange->served[i];
        if (stream->peer != team->rank)
            hf_team_receive(team, stream->peer, HF_BYTES(&stream->description_size, sizeof(MPI_Count)));
    }
    for (size_t i = 0; i < exchange->own_count; i++) {
        struct hf_stream *stream = &exchange->own[i];
        const void *bytes;
        size_t size = 0;
        if (stream->peer == team->rank)
            continue;
        HF_TRY(hf_type_serialize(stream->pattern, &bytes, &size));
        stream->description_size = (MPI_Count)size;
        hf_team_send(team, stream->peer, HF_BYTES(&stream->description_size, sizeof(MPI_Count)));
    }
    hf_schedule_call(team->schedule, send_patterns, exchange);
    return MPI_SUCCESS;
}

static int on_summaries(void *argument)
{
    struct hf_exchange *exchange = argument;
    struct domains domains;
    if (!divide(exchange, &domains))
        return MPI_SUCCESS;
    HF_CRASH_POINT("file.domains_divided");
    exchange->aggregating = true;
    exchange->window_bytes = exchange->summaries[0].hints.window_bytes;
    hf_storage_refresh(exchange->piece->file);
    int error = open_streams(exchange, &domains);
    if (!error)
        error = plan_pattern_sizes(exchange);
    return error ? hf_exchange_abandon(exchange, error) : MPI_SUCCESS;
}

static struct hf_summary summarise(struct hf_piece *piece)
{
    struct hf_summary summary = {.hints = piece->file->aggregation};
    /* If the file's size cannot be read, tell the other ranks that this one has no data. It then falls back to an
     * independent read, which reports any I/O error. */
    if (!piece->writing && hf_file_get_size(piece->file, &summary.file_size))
        return summary;
    if (piece->done)
        return summary;
    struct hf_layout layout = piece->pattern->layout;
    if (hf_layout_order(layout) == HF_ASCENDING && hf_layout_high(layout) <= LAST_AGGREGATED_BYTE)
        return (struct hf_summary){layout.offset,          hf_layout_high(layout), layout.size,
                                   hf_layout_runs(layout), summary.file_size,      summary.hints};
    return summary;
}

int hf_exchange_start(struct hf_piece *piece, struct hf_form form)
{
    struct hf_comm *comm = piece->file->comm;
    struct hf_exchange *exchange = piece->exchange = hf_allocate(sizeof *exchange);
    hf_storage_refresh(piece->file);
    exchange->piece = piece;
    exchange->summaries = hf_reallocate(NULL, (size_t)comm->size, sizeof *exchange->summaries);
    exchange->summaries[comm->rank] = summarise(piece);
    exchange->team = hf_file_team(comm, form);
    hf_plan_allgather(&exchange->team, HF_BYTES(exchange->summaries, sizeof *exchange->summaries));
    hf_schedule_call(exchange->team.schedule, on_summaries, exchange);
    return hf_schedule_finish(exchange->team.schedule);
}

static void close_streams(struct hf_stream *streams, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hf_release(streams[i].pattern);
        free(streams[i].description);
    }
    free(streams);
}

void hf_exchange_end(struct hf_piece *piece, int outcome)
{
    struct hf_exchange *exchange = piece->exchange;
    bool took_part = exchange->aggregating && exchange->summaries[exchange->team.rank].bytes;
    if (exchange->fatal_error)
        outcome = exchange->fatal_error;
    else if (!outcome && (took_part || exchange->own_error))
        outcome = hf_own_or_shared(exchange->own_error, exchange->outcome);
    if (took_part && !outcome)
        piece->moved = exchange->bytes;
    if (exchange->aggregating)
        hf_storage_refresh(piece->file);
    piece->done |= took_part || outcome;
    piece->error = piece->error ? piece->error : outcome;
    close_streams(exchange->own, exchange->own_count);
    close_streams(exchange->served, exchange->served_count);
    free(exchange->summaries);
    free(exchange->window);
    free(exchange);
    piece->exchange = NULL;
}
