/* A checkpoint on disk, as MPIX_Checkpoint_query and MPIX_Checkpoint_read find it. An input is the name of another
 * folder beside the version's, on a line, two parts, and then their metadata. Each part gets the header that it needs,
 * changed as the input says before its checksum is made and after. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libmpi/base/state.h"
#include "libmpi/checkpoint/checkpoint.h"
#include "libmpi/checkpoint/source.h"
#include "libmpi/client/messages.h"
#include "proto/layout/checkpoint_file.h"
#include "proto/layout/checksum.h"
#include "tests/fuzz/sandbox.h"

#define CHECKPOINT "saved/heat"
#define VERSION CHECKPOINT "/7-0000000000000009"

enum { RANKS = 2 };

/* The daemon has no version in memory. */
Hf__Notice *hf_daemon_receive(HF_UNUSED struct hf_passed_fds *passed)
{
    return hf_message_copy(
        HF_NOTICE(CHECKPOINT, .checkpoint = HF_MESSAGE(CheckpointReply, checkpoint_reply, .problem = "not in memory")));
}

void hf_daemon_send(HF_UNUSED const Hf__RankRequest *request)
{
}

void hf_daemon_subscribe(HF_UNUSED Hf__Notice__BodyCase kind, HF_UNUSED void (*handler)(const Hf__Notice *notice))
{
}

void fuzz_prepare(void)
{
    mkdir("saved", 0700);
    mkdir(CHECKPOINT, 0700);
    mkdir(VERSION, 0700);
}

static void change_header(struct hf_part_header *header, struct fuzz_input *input)
{
    for (uint8_t count = fuzz_take_byte(input) % 4; count; count--) {
        uint8_t at = fuzz_take_byte(input) % sizeof *header;
        ((uint8_t *)header)[at] ^= fuzz_take_byte(input);
    }
}

struct part {
    struct fuzz_input bytes;
    struct hf_part_header header, damage;
};

static struct part take_part(uint32_t rank, struct fuzz_input *input)
{
    struct part part = {.bytes = fuzz_take(input, fuzz_take_byte(input)),
                        .header = {.rank = rank, .ranks = RANKS, .version = 7, .id = 9, .layer_count = 1}};
    change_header(&part.header, input);
    change_header(&part.damage, input);
    return part;
}

static void write_part(uint32_t rank, const struct part *part, struct fuzz_input metadata)
{
    uint8_t header[sizeof part->header];
    struct hf_part_header whole = part->header;
    struct hf_page page = hf_page_of(part->bytes.bytes, part->bytes.size);
    size_t table_bytes = part->bytes.size ? sizeof page : 0;
    whole.format = HF_CHECKPOINT_FORMAT;
    whole.metadata_bytes = (uint32_t)metadata.size;
    whole.bytes = whole.stored_bytes = part->bytes.size;
    whole.checksum = hf_checksum(&page, table_bytes);
    int file = open(hf_format(VERSION "/%u", rank), O_RDWR | O_CREAT | O_TRUNC, 0600);
    bool written =
        hf_checkpoint_file_write_front(file, whole, (ProtobufCBinaryData){metadata.size, (uint8_t *)metadata.bytes}) &&
        hf_write_at(file, &page, table_bytes, (off_t)hf_part_table_offset(&whole)) &&
        hf_write_at(file, part->bytes.bytes, part->bytes.size, (off_t)hf_part_pages_offset(&whole)) &&
        hf_read_at(file, header, sizeof header, 0);
    assert(written);
    for (size_t i = 0; i < sizeof header; i++)
        header[i] ^= ((const uint8_t *)&part->damage)[i];
    written = !lseek(file, 0, SEEK_SET) && hf_write_all(file, header, sizeof header);
    assert(written);
}

static void check_part(int rank, struct fuzz_input part)
{
    MPI_Count version;
    MPI_Aint size;
    int ranks;
    if (hf_checkpoint_query("heat", rank, &version, &ranks, &size))
        return;
    assert(version == 7 && rank < ranks && ranks <= RANKS && size >= 0 && (size_t)size < part.size);
    char *bytes = hf_allocate((size_t)size);
    int error = hf_checkpoint_read("heat", version, rank, 0, size, bytes);
    assert(!error && !memcmp(bytes, part.bytes, (size_t)size));
    error = hf_checkpoint_read("heat", version, rank, 1, size, bytes);
    assert(error == MPI_ERR_ARG);
}

void fuzz_run(struct fuzz_input input)
{
    static const struct hf_welcome welcome = {.checkpoint_directory = "saved"};
    hf_state.welcome = &welcome;
    const uint8_t *end = memchr(input.bytes, '\n', input.size);
    struct fuzz_input name = fuzz_take(&input, end ? (size_t)(end + 1 - input.bytes) : 0);
    char *other = hf_format(CHECKPOINT "/%.*s", (int)name.size - (name.size > 0), (const char *)name.bytes);
    bool has_other = !strchr(other + sizeof CHECKPOINT, '/') && !symlink("nowhere", other);
    struct part parts[RANKS];
    for (uint32_t rank = 0; rank < RANKS; rank++)
        parts[rank] = take_part(rank, &input);
    for (uint32_t rank = 0; rank < RANKS; rank++)
        write_part(rank, &parts[rank], input);
    for (int rank = 0; rank < RANKS; rank++)
        check_part(rank, parts[rank].bytes);
    if (has_other)
        remove(other);
}
