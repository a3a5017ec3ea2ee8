#include "proto/layout/checkpoint_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/layout/checksum.h"
#include "proto/wire/message.h"

enum { PIECE_BYTES = 256 * HF_KIB };

off_t hf_checkpoint_file_part_offset(const struct hf_part_header *header)
{
    return (off_t)(sizeof *header + (header->format == 1 ? 0 : header->metadata_bytes + sizeof(uint64_t)));
}

bool hf_checkpoint_file_write(int fd, struct hf_part_header header, ProtobufCBinaryData metadata, int memory)
{
    struct stat part;
    if (fstat(memory, &part))
        return false;
    memcpy(header.magic, HF_CHECKPOINT_MAGIC, sizeof header.magic);
    header.format = HF_CHECKPOINT_FORMAT;
    header.metadata_bytes = (uint32_t)metadata.len;
    header.bytes = (uint64_t)part.st_size;
    if (lseek(fd, hf_checkpoint_file_part_offset(&header), SEEK_SET) < 0 ||
        !hf_checksum_file(memory, 0, header.bytes, fd, &header.checksum) || lseek(fd, 0, SEEK_SET))
        return false;
    struct hf_buffer front = {0};
    hf_buffer_append(&front, &header, sizeof header);
    hf_buffer_append(&front, metadata.data, metadata.len);
    uint64_t checksum = hf_checksum(hf_buffer_data(&front), front.size);
    hf_buffer_append(&front, &checksum, sizeof checksum);
    bool written = hf_write_all(fd, hf_buffer_data(&front), front.size);
    hf_buffer_clear(&front);
    return written;
}

static const char *read_metadata(int fd, const struct hf_part_header *header, Hf__PartMetadata **metadata)
{
    uint64_t checksum;
    size_t size = sizeof *header + header->metadata_bytes;
    uint8_t *front = hf_reallocate(NULL, size, 1);
    const char *problem = NULL;
    if (!hf_read_at(fd, front, size, 0) || !hf_read_at(fd, &checksum, sizeof checksum, (off_t)size))
        problem = strerror(errno);
    else if (checksum != hf_checksum(front, size))
        problem = "its header's checksum is wrong";
    else if (!(*metadata = hf_message_decode(&hf__part_metadata__descriptor,
                                             (ProtobufCBinaryData){header->metadata_bytes, front + sizeof *header})))
        problem = "its metadata is malformed";
    free(front);
    return problem;
}

const char *hf_checkpoint_file_inspect(int fd, struct hf_part_header *header, Hf__PartMetadata **metadata)
{
    struct stat file;
    *metadata = NULL;
    if (fstat(fd, &file))
        return strerror(errno);
    if (!hf_read_at(fd, header, sizeof *header, 0) ||
        memcmp(header->magic, HF_CHECKPOINT_MAGIC, sizeof header->magic) != 0)
        return "it has no checkpoint's header";
    if (!header->format || header->format > HF_CHECKPOINT_FORMAT)
        return "its format is not one that this release knows";
    off_t start = hf_checkpoint_file_part_offset(header);
    if (header->metadata_bytes > HF_MESSAGE_LIMIT || start > file.st_size ||
        header->bytes != (uint64_t)(file.st_size - start))
        return "it has the wrong length";
    if (header->format > 1)
        return read_metadata(fd, header, metadata);
    *metadata = HF_NEW_MESSAGE(PartMetadata, part_metadata, );
    return NULL;
}

/* The last word is padded with zeroes. */
static uint64_t add_to_format_1_sum(uint64_t sum, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof sum) {
        uint64_t word = 0;
        hf_copy(&word, bytes + at, HF_MIN(size - at, sizeof word));
        sum = (sum ^ word) * 0x9e3779b97f4a7c15u;
        sum = sum << 29 | sum >> 35;
    }
    return sum;
}

static bool sum_format_1(int fd, const struct hf_part_header *header, uint64_t *checksum)
{
    char *piece = hf_reallocate(NULL, PIECE_BYTES, 1);
    bool good = true;
    *checksum = add_to_format_1_sum(0, (const char *)header, offsetof(struct hf_part_header, checksum));
    for (uint64_t at = 0; good && at < header->bytes; at += PIECE_BYTES) {
        size_t size = HF_MIN(header->bytes - at, PIECE_BYTES);
        if ((good = hf_read_at(fd, piece, size, (off_t)(sizeof *header + at))))
            *checksum = add_to_format_1_sum(*checksum, piece, size);
    }
    free(piece);
    return good;
}

const char *hf_checkpoint_file_verify(int fd, const struct hf_part_header *header)
{
    uint64_t checksum;
    if (header->format == 1
            ? !sum_format_1(fd, header, &checksum)
            : !hf_checksum_file(fd, hf_checkpoint_file_part_offset(header), header->bytes, -1, &checksum))
        return strerror(errno);
    return checksum == header->checksum ? NULL : "its checksum is wrong";
}
