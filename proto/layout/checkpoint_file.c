#include "proto/layout/checkpoint_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/layout/checksum.h"
#include "proto/wire/message.h"

enum { PIECE_BYTES = 256 * HF_KIB, FORMAT_1_HEADER_BYTES = offsetof(struct hf_part_header, stored_bytes) };

uint64_t hf_part_table_offset(const struct hf_part_header *header)
{
    return sizeof *header + header->metadata_bytes + sizeof(uint64_t);
}

static uint64_t table_bytes(const struct hf_part_header *header)
{
    return hf_pages_in(header->bytes) * sizeof(struct hf_page);
}

uint64_t hf_part_pages_offset(const struct hf_part_header *header)
{
    return header->format == 1 ? FORMAT_1_HEADER_BYTES : hf_part_table_offset(header) + table_bytes(header);
}

bool hf_checkpoint_file_write_front(int fd, struct hf_part_header header, ProtobufCBinaryData metadata)
{
    memcpy(header.magic, HF_CHECKPOINT_MAGIC, sizeof header.magic);
    header.format = HF_CHECKPOINT_FORMAT;
    header.metadata_bytes = (uint32_t)metadata.len;
    struct hf_buffer front = {0};
    hf_buffer_append(&front, &header, sizeof header);
    hf_buffer_append(&front, metadata.data, metadata.len);
    uint64_t checksum = hf_checksum(hf_buffer_data(&front), front.size);
    hf_buffer_append(&front, &checksum, sizeof checksum);
    bool written = hf_write_at(fd, hf_buffer_data(&front), front.size, 0);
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
    if (!hf_read_at(fd, header, FORMAT_1_HEADER_BYTES, 0) ||
        memcmp(header->magic, HF_CHECKPOINT_MAGIC, sizeof header->magic) != 0)
        return "it has no checkpoint's header";
    if (!header->format || header->format > HF_CHECKPOINT_FORMAT)
        return "its format is not one that this release knows";
    header->stored_bytes = header->bytes;
    header->layer_count = 1;
    if ((header->format > 1 && (!hf_read_at(fd, header, sizeof *header, 0) || header->bytes > HF_PART_BYTES_LIMIT ||
                                header->metadata_bytes > HF_MESSAGE_LIMIT)) ||
        hf_part_pages_offset(header) > (uint64_t)file.st_size ||
        header->stored_bytes != (uint64_t)file.st_size - hf_part_pages_offset(header))
        return "it has the wrong length";
    if (header->format > 1)
        return read_metadata(fd, header, metadata);
    *metadata = HF_NEW_MESSAGE(PartMetadata, part_metadata, );
    return NULL;
}

/* Adds bytes to the checksum that files of the older format (number 1) use, 8 bytes at a time. A short last word is
 * padded with zeroes. */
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
        if ((good = hf_read_at(fd, piece, size, (off_t)(FORMAT_1_HEADER_BYTES + at))))
            *checksum = add_to_format_1_sum(*checksum, piece, size);
    }
    free(piece);
    return good;
}

/* Opens the checkpoint file `path`, reads its header, and appends the file to `paged->layers`, the files that hold a
 * part's pages. Frees `path`. Returns what is wrong with the file, or NULL. */
static const char *add_layer(struct hf_paged *paged, char *path, struct hf_part_header *header)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    free(path);
    if (fd < 0)
        return strerror(errno);
    Hf__PartMetadata *metadata;
    const char *problem = hf_checkpoint_file_inspect(fd, header, &metadata);
    hf_message_free(metadata);
    paged->layers[paged->layer_count++] = (struct hf_extent){fd, problem ? 0 : hf_part_pages_offset(header)};
    return problem;
}

const char *hf_part_file_open(struct hf_part_file *file, const char *folder, struct hf_saved_version saved,
                              uint32_t rank)
{
    *file = (struct hf_part_file){0};
    const struct hf_part_header *header = &file->header;
    const char *problem = add_layer(&file->paged, hf_part_layer_path(folder, rank, 0), &file->header);
    if (problem)
        return problem;
    if (header->id != saved.id || header->version != saved.version || header->rank != rank || rank >= header->ranks)
        return "it belongs to another version or rank";
    if (header->layer_count > HF_LAYER_LIMIT)
        return "it has too many layers";
    file->paged.bytes = header->bytes;
    file->paged.table = (struct hf_extent){file->paged.layers[0].fd, hf_part_table_offset(header)};
    for (size_t layer = 1; layer < header->layer_count; layer++)
        if (add_layer(&file->paged, hf_part_layer_path(folder, rank, layer), &(struct hf_part_header){0}))
            return "a file with some of its pages is missing or damaged";
    return NULL;
}

void hf_part_file_close(struct hf_part_file *file)
{
    while (file->paged.layer_count)
        close(file->paged.layers[--file->paged.layer_count].fd);
}

const char *hf_part_file_verify(const struct hf_part_file *file)
{
    const struct hf_part_header *header = &file->header;
    const struct hf_paged *paged = &file->paged;
    uint64_t checksum;
    bool was_read = header->format == 1 ? sum_format_1(paged->layers[0].fd, header, &checksum)
                                        : hf_checksum_file(paged->table.fd, (off_t)paged->table.offset,
                                                           table_bytes(header), &checksum) &&
                                              hf_paged_read(paged, 0, paged->bytes, NULL);
    if (!was_read && errno != EBADMSG)
        return strerror(errno);
    return was_read && checksum == header->checksum ? NULL : "its checksum is wrong";
}
