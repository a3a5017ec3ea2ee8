#include "proto/cli/replay.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* The most output that is kept for comparison. Older text is discarded, and when a rank repeats it after a
     * rollback, as many bytes are dropped without being compared. */
    KEPT_LIMIT = 256 * HF_MIB,
    /* How far ahead in the earlier output to search for a line, in case the rank omits lines after a rollback. */
    SEARCHED_BYTES = 16 * HF_KIB,
};

struct stream {
    uint32_t proc;
    uint64_t start;            /* the offset in the stream at which `written` begins */
    struct hf_buffer written;  /* what the present process has written, from `start` on */
    struct hf_buffer expected; /* text shown before a rollback, which this process has yet to repeat */
    uint64_t skipped;          /* the length of the text before `expected` that was shown but not kept */
    bool has_differed;
    uint64_t key, begun_snapshot; /* the latter is that of its last Output */
};

static void begin_process(struct stream *stream, const Hf__Output *output)
{
    struct hf_buffer expected = {0};
    size_t before = (size_t)HF_MIN(output->offset - HF_MIN(output->offset, stream->start), stream->written.size);
    if (before < stream->written.size)
        hf_buffer_append(&expected, hf_buffer_data(&stream->written) + before, stream->written.size - before);
    if (stream->expected.size)
        hf_buffer_append(&expected, hf_buffer_data(&stream->expected), stream->expected.size);
    uint64_t skipped = stream->start + stream->skipped;
    hf_buffer_clear(&stream->written);
    hf_buffer_clear(&stream->expected);
    *stream = (struct stream){
        output->proc, output->offset, {0}, expected, skipped - HF_MIN(skipped, output->offset), .key = stream->key};
}

/* Looks for `line` in the output from before the rollback, and consumes that output up to the end of the match. Returns
 * how many of the line's leading bytes have already been shown. */
static size_t match(struct stream *stream, const uint8_t *line, size_t size)
{
    const uint8_t *expected = hf_buffer_data(&stream->expected);
    size_t common = HF_MIN(size, stream->expected.size),
           searched = HF_MIN(stream->expected.size, SEARCHED_BYTES + size);
    const uint8_t *found = memcmp(expected, line, common) ? NULL : expected;
    for (const uint8_t *at = expected; !found && (at = memchr(at, '\n', searched - (size_t)(at - expected)));)
        if (++at + size <= expected + searched && !memcmp(at, line, size))
            found = at;
    if (!found)
        return 0;
    hf_buffer_consume(&stream->expected, (size_t)(found - expected) + common);
    return common;
}

static void forget(struct stream *stream, uint64_t bytes)
{
    bytes = HF_MIN(bytes, stream->written.size);
    hf_buffer_consume(&stream->written, bytes);
    stream->start += bytes;
}

static bool filter(struct stream *stream, const uint8_t *text, const uint8_t *end, struct hf_buffer *fresh)
{
    bool differs = false;
    for (size_t size; text < end; text += size) {
        const uint8_t *newline = stream->expected.size ? memchr(text, '\n', (size_t)(end - text)) : NULL;
        size = (size_t)((newline ? newline + 1 : end) - text);
        size_t shown = stream->expected.size ? match(stream, text, size) : 0;
        differs |= !shown && stream->expected.size;
        if (shown < size)
            hf_buffer_append(fresh, text + shown, size - shown);
    }
    return differs;
}

static void free_stream(struct stream *stream)
{
    hf_buffer_clear(&stream->written);
    hf_buffer_clear(&stream->expected);
    free(stream);
}

/* Forgets the streams that have been silent since before the newest snapshot, as those of ended spawns are. A stream
 * from before a rollback stays, since its text has yet to be written again. */
static void forget_settled(struct hf_replay *replay, const Hf__Output *output)
{
    uint32_t first_proc = output->proc - output->rank - (output->world - 1);
    struct hf_map kept = {0};
    replay->whole_snapshot = output->whole_snapshot;
    HF_MAP_EACH (stream, &replay->streams, struct stream) {
        if (stream->begun_snapshot >= output->whole_snapshot || stream->proc < first_proc || stream->expected.size ||
            stream->skipped) {
            hf_map_put(&kept, stream->key, stream);
        } else {
            replay->kept_bytes -= stream->written.size;
            free_stream(stream);
        }
    }
    hf_map_clear(&replay->streams);
    replay->streams = kept;
}

uint64_t hf_replay_key(const Hf__Output *output)
{
    return (uint64_t)output->world << 34 | (uint64_t)output->rank << 2 | output->descriptor % 4;
}

static struct stream *find_stream(struct hf_replay *replay, const Hf__Output *output, uint64_t shown)
{
    struct stream fresh = {.proc = output->proc,
                           .start = output->offset,
                           .key = hf_replay_key(output),
                           .skipped = shown - HF_MIN(shown, output->offset),
                           .begun_snapshot = output->begun_snapshot};
    if (!hf_map_get(&replay->streams, fresh.key))
        hf_map_put(&replay->streams, fresh.key, hf_duplicate(&fresh, sizeof fresh));
    return hf_map_get(&replay->streams, fresh.key);
}

void hf_replay_assume_shown(struct hf_replay *replay, const Hf__Output *output, uint64_t bytes)
{
    find_stream(replay, output, bytes);
}

Hf__Output hf_replay_filter(struct hf_replay *replay, const Hf__Output *output, bool *begins_to_differ)
{
    Hf__Output result = *output;
    *begins_to_differ = false;
    if (!output->may_repeat || !output->data.len)
        return result;
    if (output->whole_snapshot > replay->whole_snapshot)
        forget_settled(replay, output);
    struct stream *stream = find_stream(replay, output, 0);
    /* Drop text that arrives late from a process that was rolled back, since its replacement will write the same. */
    result.data.len = 0;
    if (output->proc < stream->proc)
        return result;
    replay->kept_bytes -= stream->written.size;
    if (output->proc > stream->proc)
        begin_process(stream, output);
    size_t skipped = (size_t)HF_MIN(stream->skipped, output->data.len);
    stream->skipped -= skipped;
    hf_buffer_consume(&replay->fresh, replay->fresh.size);
    bool differs = filter(stream, output->data.data + skipped, output->data.data + output->data.len, &replay->fresh);
    *begins_to_differ = differs && !stream->has_differed;
    stream->has_differed |= differs;
    stream->begun_snapshot = output->begun_snapshot;
    hf_buffer_append(&stream->written, output->data.data, output->data.len);
    forget(stream, output->settled - HF_MIN(output->settled, stream->start));
    forget(stream, HF_MAX(replay->kept_bytes + stream->written.size, KEPT_LIMIT) - KEPT_LIMIT);
    replay->kept_bytes += stream->written.size;
    result.data = (ProtobufCBinaryData){replay->fresh.size, hf_buffer_data(&replay->fresh)};
    return result;
}

void hf_replay_clear(struct hf_replay *replay)
{
    HF_MAP_EACH (stream, &replay->streams, struct stream)
        free_stream(stream);
    hf_map_clear(&replay->streams);
    hf_buffer_clear(&replay->fresh);
    replay->kept_bytes = replay->whole_snapshot = 0;
}

void hf_replay_serialize(struct hf_archive *archive, struct hf_replay *replay)
{
    HF_ARCHIVE(archive, replay->kept_bytes, replay->whole_snapshot);
    HF_ARCHIVE_MAP (archive, stream, replay->streams, struct stream)
        HF_ARCHIVE(archive, stream->proc, stream->start, stream->written, stream->expected, stream->skipped,
                   stream->has_differed, stream->key, stream->begun_snapshot);
}
