/* An archive carries a daemon's state across the exec of an upgrade. One function, named hf_X_serialize, both saves and
 * loads a module's state, so the two directions cannot disagree:
 *
 *     HF_ARCHIVE(archive, rank->pid, rank->kill_cause);
 *     HF_ARCHIVE_LIST (archive, pipe, output->pipes, struct pipe, link)
 *         HF_ARCHIVE(archive, pipe->offset, pipe->unfinished);
 *
 * A field is stored under its name in the source, without the text up to the first "->". Names and enum values are
 * therefore part of the format. A field that the archive lacks is loaded as zero, so a release may add fields. One that
 * the loader does not ask for is an error, so a renamed field stops the upgrade instead of being lost.
 *
 * The loops below allocate zeroed items when loading. Their bodies must not use `break` or `return`. */
#pragma once

#include "proto/base/buffer.h"
#include "proto/base/list.h"
#include "proto/base/map.h"
#include "proto/base/procs.h"
#include "proto/wire/message.h"

struct hf_archive;

/* Makes an archive to save into. It borrows the saved data, which must not change until it is encoded. */
struct hf_archive *hf_archive_new(void);
/* The first returns bytes that the caller frees. The second fills an empty file, or returns false and sets errno. */
ProtobufCBinaryData hf_archive_encode(const struct hf_archive *archive);
bool hf_archive_write(const struct hf_archive *archive, int fd);
/* Lists the saved descriptors, which must stay open across the exec. */
const int *hf_archive_descriptors(const struct hf_archive *archive, size_t *count);

/* Opens an archive to load from. A *trial* only shows that loading works: the descriptors are not there. */
struct hf_archive *hf_archive_open(ProtobufCBinaryData bytes, bool is_trial);
/* Frees the archive. Returns NULL, or the first error, which the caller frees. */
char *hf_archive_close(struct hf_archive *archive);
void hf_archive_fail(struct hf_archive *archive, const char *format, ...) HF_PRINTF(2, 3);
bool hf_archive_has_failed(const struct hf_archive *archive);

bool hf_archive_loads(const struct hf_archive *archive);
/* Whether it loads, not as a trial, and without an error so far. Only then may descriptors be used. */
bool hf_archive_resumes(const struct hf_archive *archive);

/* Up to 12 fields: integers, enums, text, bytes, buffers, and sets of processes. */
#define HF_ARCHIVE(archive, ...)                                                                                      \
    HF_ARCHIVE_PICK(__VA_ARGS__, HF_ARCHIVE_12, HF_ARCHIVE_11, HF_ARCHIVE_10, HF_ARCHIVE_9, HF_ARCHIVE_8,             \
                    HF_ARCHIVE_7, HF_ARCHIVE_6, HF_ARCHIVE_5, HF_ARCHIVE_4, HF_ARCHIVE_3, HF_ARCHIVE_2, HF_ARCHIVE_1) \
    (archive, __VA_ARGS__)
#define HF_ARCHIVE_FD(archive, fd) hf_archive_fd(archive, #fd, &(fd))
/* An array of fixed size, whose elements are numbers. */
#define HF_ARCHIVE_RAW(archive, array) hf_archive_raw(archive, #array, array, sizeof(array))
/* An array of numbers on the heap. */
#define HF_ARCHIVE_VALUES(archive, array, count) \
    ((count) = (__typeof__(count))hf_archive_values(archive, #array, &(array), (size_t)(count), sizeof *(array)))
/* The keys of a map that is used as a set. */
#define HF_ARCHIVE_SET(archive, map) hf_archive_set(archive, #map, &(map))

/* A pointer to a protobuf message, an array of such, and a map of such. `type` is as for HF_MESSAGE. */
#define HF_ARCHIVE_MESSAGE(archive, pointer, type) \
    hf_archive_message(archive, #pointer, &(pointer), &hf__##type##__descriptor)
#define HF_ARCHIVE_MESSAGES(archive, array, count, type) \
    HF_ARCHIVE_ARRAY (archive, archived, array, count)   \
    hf_archive_message(archive, "message", archived, &hf__##type##__descriptor)
#define HF_ARCHIVE_MESSAGE_MAP(archive, map, type) \
    hf_archive_message_map(archive, #map, &(map), &hf__##type##__descriptor)

/* The body runs once, as a group with this name. HF_ARCHIVE_IF saves the group only under the condition. */
#define HF_ARCHIVE_GROUP(archive, name) HF_ARCHIVE_IF (archive, name, true)
#define HF_ARCHIVE_IF(archive, name, condition) \
    for (hf_archive_begin(archive, name); hf_archive_next_if(archive, condition);)
/* The body runs while the condition holds, or once for each time that it ran when the archive was saved. */
#define HF_ARCHIVE_WHILE(archive, name, condition) \
    for (hf_archive_begin(archive, name); hf_archive_next(archive, condition);)
/* The body runs if the pointer is not NULL. For HF_ARCHIVE_SHARED, it runs only at the first pointer to an object. */
#define HF_ARCHIVE_OPTIONAL(archive, pointer) \
    for (hf_archive_begin(archive, #pointer); hf_archive_next_object(archive, &(pointer), sizeof *(pointer), false);)
#define HF_ARCHIVE_SHARED(archive, name, pointer) \
    for (hf_archive_begin(archive, name); hf_archive_next_object(archive, &(pointer), sizeof *(pointer), true);)
#define HF_ARCHIVE_LIST(archive, item, list, type, member) \
    for (type *item = hf_archive_begin(archive, #list);    \
         (item = hf_archive_next_in_list(archive, &(list), sizeof(type), offsetof(type, member)));)
#define HF_ARCHIVE_MAP(archive, item, map, type) \
    for (type *item = hf_archive_begin(archive, #map); (item = hf_archive_next_in_map(archive, &(map), sizeof(type)));)
/* An array that HF_APPEND grows. Its count is a size_t. */
#define HF_ARCHIVE_ARRAY(archive, item, array, count)                \
    for (__typeof__(array) item = hf_archive_begin(archive, #array); \
         (item = hf_archive_next_in_array(archive, &(array), &(count), sizeof *(array)));)
/* The first `count` elements of an array of fixed size. The count itself is not stored. */
#define HF_ARCHIVE_SLOTS(archive, item, array, count)                      \
    for (__typeof__(&(array)[0]) item = hf_archive_begin(archive, #array); \
         (item = hf_archive_next_slot(archive, array, (size_t)(count), HF_COUNT_OF(array), sizeof *(array)));)

/* The rest is for the macros above. A `void *` is the address of the field. */

#define HF_ARCHIVE_1(archive, field) \
    _Generic(&(field), bool *: hf_archive_number, uint16_t *: hf_archive_number, int32_t *: hf_archive_number,  \
             uint32_t *: hf_archive_number, int64_t *: hf_archive_number, uint64_t *: hf_archive_number,        \
             char **: hf_archive_text, ProtobufCBinaryData *: hf_archive_bytes, struct hf_buffer *: hf_archive_buffer, \
             struct hf_procs *: hf_archive_procs, struct hf_runs *: hf_archive_runs)(archive, #field, &(field), \
                                                                                     sizeof(field))
#define HF_ARCHIVE_2(archive, field, ...) HF_ARCHIVE_1(archive, field), HF_ARCHIVE_1(archive, __VA_ARGS__)
#define HF_ARCHIVE_3(archive, field, ...) HF_ARCHIVE_1(archive, field), HF_ARCHIVE_2(archive, __VA_ARGS__)
#define HF_ARCHIVE_4(archive, field, ...) HF_ARCHIVE_1(archive, field), HF_ARCHIVE_3(archive, __VA_ARGS__)
#define HF_ARCHIVE_5(archive, field, ...) HF_ARCHIVE_1(archive, field), HF_ARCHIVE_4(archive, __VA_ARGS__)
#define HF_ARCHIVE_6(archive, field, ...) HF_ARCHIVE_1(archive, field), HF_ARCHIVE_5(archive, __VA_ARGS__)
#define HF_ARCHIVE_7(archive, field, ...) HF_ARCHIVE_1(archive, field), HF_ARCHIVE_6(archive, __VA_ARGS__)
#define HF_ARCHIVE_8(archive, field, ...) HF_ARCHIVE_1(archive, field), HF_ARCHIVE_7(archive, __VA_ARGS__)
#define HF_ARCHIVE_9(archive, field, ...) HF_ARCHIVE_1(archive, field), HF_ARCHIVE_8(archive, __VA_ARGS__)
#define HF_ARCHIVE_10(archive, field, ...) HF_ARCHIVE_1(archive, field), HF_ARCHIVE_9(archive, __VA_ARGS__)
#define HF_ARCHIVE_11(archive, field, ...) HF_ARCHIVE_1(archive, field), HF_ARCHIVE_10(archive, __VA_ARGS__)
#define HF_ARCHIVE_12(archive, field, ...) HF_ARCHIVE_1(archive, field), HF_ARCHIVE_11(archive, __VA_ARGS__)
#define HF_ARCHIVE_PICK(a, b, c, d, e, f, g, h, i, j, k, l, macro, ...) macro

typedef void hf_archive_field(struct hf_archive *archive, const char *name, void *field, size_t size);
hf_archive_field hf_archive_number, hf_archive_text, hf_archive_bytes, hf_archive_buffer, hf_archive_procs,
    hf_archive_runs, hf_archive_raw;
void hf_archive_fd(struct hf_archive *archive, const char *name, int *fd);
size_t hf_archive_values(struct hf_archive *archive, const char *name, void *array, size_t count, size_t size);
void hf_archive_set(struct hf_archive *archive, const char *name, struct hf_map *set);
void hf_archive_message(struct hf_archive *archive, const char *name, void *pointer,
                        const ProtobufCMessageDescriptor *type);
void hf_archive_message_map(struct hf_archive *archive, const char *name, struct hf_map *map,
                            const ProtobufCMessageDescriptor *type);

void *hf_archive_begin(struct hf_archive *archive, const char *name); /* returns NULL */
bool hf_archive_next(struct hf_archive *archive, bool has_more);
bool hf_archive_next_if(struct hf_archive *archive, bool condition);
bool hf_archive_next_object(struct hf_archive *archive, void *pointer, size_t size, bool is_shared);
void *hf_archive_next_in_list(struct hf_archive *archive, struct hf_list *list, size_t size, size_t link_offset);
void *hf_archive_next_in_map(struct hf_archive *archive, struct hf_map *map, size_t size);
void *hf_archive_next_in_array(struct hf_archive *archive, void *array, size_t *count, size_t size);
void *hf_archive_next_slot(struct hf_archive *archive, void *array, size_t count, size_t limit, size_t size);
