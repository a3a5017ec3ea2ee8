#include "proto/wire/archive.h"

#include "archive.pb-c.h"

#include <assert.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { DEPTH_LIMIT = 32 };

/* One loop. The groups that it visits all have its name. */
struct frame {
    const char *name;
    Hf__Value *group; /* the one that the loop's body is in */
    size_t cursor;    /* where in `group` to look first, since fields are mostly loaded in the order of saving */
    size_t count;     /* of the groups so far */
    void *position;   /* in the list or map that is being saved */
};

struct hf_archive {
    bool loads, is_trial;
    struct frame frames[DEPTH_LIMIT], *top;
    struct hf_map objects; /* the shared objects so far, by their addresses in the program that saved them */
    char *problem;
    /* Used only for saving. */
    Hf__Value **values;
    void **copies;
    int *fds;
    size_t value_count, copy_count, fd_count;
};

void hf_archive_fail(struct hf_archive *archive, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!archive->problem)
        archive->problem = hf_format("%s", text);
}

bool hf_archive_has_failed(const struct hf_archive *archive)
{
    return archive->problem;
}

bool hf_archive_loads(const struct hf_archive *archive)
{
    return archive->loads;
}

bool hf_archive_resumes(const struct hf_archive *archive)
{
    return archive->loads && !archive->is_trial && !archive->problem;
}

static Hf__Value *new_value(struct hf_archive *archive)
{
    return *HF_APPEND(archive->values, archive->value_count) = HF_NEW_MESSAGE(Value, value, );
}

struct hf_archive *hf_archive_new(void)
{
    struct hf_archive *archive = hf_allocate(sizeof *archive);
    archive->top = archive->frames;
    archive->top->group = new_value(archive);
    return archive;
}

ProtobufCBinaryData hf_archive_encode(const struct hf_archive *archive)
{
    return hf_message_encode(archive->frames->group);
}

bool hf_archive_write(const struct hf_archive *archive, int fd)
{
    size_t size = hf__value__get_packed_size(archive->frames->group);
    void *bytes = !hf_file_may_reach(size) || fallocate(fd, 0, 0, (off_t)size)
                      ? MAP_FAILED
                      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    hf__value__pack(archive->frames->group, bytes);
    return !munmap(bytes, size);
}

const int *hf_archive_descriptors(const struct hf_archive *archive, size_t *count)
{
    *count = archive->fd_count;
    return archive->fds;
}

struct hf_archive *hf_archive_open(ProtobufCBinaryData bytes, bool is_trial)
{
    struct hf_archive *archive = hf_allocate(sizeof *archive);
    *archive = (struct hf_archive){.loads = true, .is_trial = is_trial, .top = archive->frames};
    if (!(archive->top->group = hf_message_decode(&hf__value__descriptor, bytes))) {
        archive->top->group = HF_NEW_MESSAGE(Value, value, );
        hf_archive_fail(archive, "the saved state is damaged");
    }
    return archive;
}

/* Loading a value empties its name. */
static void check_all_loaded(struct hf_archive *archive, const struct frame *frame)
{
    for (size_t i = 0; archive->loads && frame->group && i < frame->group->n_members; i++)
        if (*frame->group->members[i]->name)
            hf_archive_fail(archive, "this program does not know the saved state's %s%s%s",
                            frame->name ? frame->name : "", frame->name ? "." : "", frame->group->members[i]->name);
}

char *hf_archive_close(struct hf_archive *archive)
{
    check_all_loaded(archive, archive->frames);
    char *problem = archive->problem;
    if (archive->loads)
        hf_message_free(archive->frames->group);
    for (size_t i = 0; i < archive->value_count; i++) {
        free(archive->values[i]->members);
        free(archive->values[i]);
    }
    while (archive->copy_count)
        free(archive->copies[--archive->copy_count]);
    hf_map_clear(&archive->objects);
    free(archive->values);
    free(archive->copies);
    free(archive->fds);
    free(archive);
    return problem;
}

static const char *stored_name(const char *source)
{
    const char *arrow = strstr(source, "->");
    return arrow ? arrow + strlen("->") : source;
}

/* Adds a value to the frame's group if `is_saved`, or takes the next one of that name from it. */
static Hf__Value *visit(struct hf_archive *archive, struct frame *frame, const char *source, bool is_saved)
{
    Hf__Value *group = frame->group;
    const char *name = stored_name(source);
    if (!archive->loads && is_saved) {
        Hf__Value *value = *HF_APPEND(group->members, group->n_members) = new_value(archive);
        value->name = (char *)name;
        return value;
    }
    for (size_t i = 0; archive->loads && i < group->n_members; i++) {
        size_t at = frame->cursor + i - (frame->cursor + i < group->n_members ? 0 : group->n_members);
        if (*group->members[at]->name == *name && !strcmp(group->members[at]->name, name)) {
            *group->members[at]->name = '\0';
            frame->cursor = at + 1;
            return group->members[at];
        }
    }
    return NULL;
}

/* Saves a number and some bytes, and returns them. When loading, returns the saved ones instead. */
static Hf__Value exchange(struct hf_archive *archive, const char *name, uint64_t number, const void *data, size_t size)
{
    Hf__Value *value = visit(archive, archive->top, name, number || size);
    if (value && !archive->loads) {
        value->number = number;
        value->data = (ProtobufCBinaryData){size, (uint8_t *)data};
    }
    return value ? *value : *HF_MESSAGE(Value, value, );
}

void hf_archive_number(struct hf_archive *archive, const char *name, void *field, size_t size)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a shorter number is the start of a longer one");
    uint64_t number = 0;
    memcpy(&number, field, size);
    number = exchange(archive, name, number, NULL, 0).number;
    if (archive->loads)
        memcpy(field, &number, size);
}

void hf_archive_fd(struct hf_archive *archive, const char *name, int *fd)
{
    *fd = (int)exchange(archive, name, (uint32_t)(*fd + 1), NULL, 0).number - 1;
    if (*fd >= 0 && !archive->loads)
        *HF_APPEND(archive->fds, archive->fd_count) = *fd;
    if (*fd >= 0 && hf_archive_resumes(archive) && fcntl(*fd, F_SETFD, FD_CLOEXEC))
        hf_archive_fail(archive, "the descriptor %s was not inherited", name);
}

size_t hf_archive_values(struct hf_archive *archive, const char *name, void *array, size_t count, size_t size)
{
    ProtobufCBinaryData data = exchange(archive, name, 0, *(void **)array, count * size).data;
    if (archive->loads)
        *(void **)array = data.len ? hf_duplicate(data.data, data.len) : NULL;
    return data.len / size;
}

void hf_archive_raw(struct hf_archive *archive, const char *name, void *field, size_t size)
{
    ProtobufCBinaryData data = exchange(archive, name, 0, field, size).data;
    if (data.len && data.len != size)
        hf_archive_fail(archive, "the saved state's %s has another size in this program", name);
    else if (data.len && archive->loads)
        memcpy(field, data.data, size);
}

void hf_archive_text(struct hf_archive *archive, const char *name, void *field, HF_UNUSED size_t size)
{
    const char *text = archive->loads ? NULL : *(char **)field;
    hf_archive_values(archive, name, field, text ? strlen(text) + 1 : 0, 1);
}

void hf_archive_bytes(struct hf_archive *archive, const char *name, void *field, HF_UNUSED size_t size)
{
    ProtobufCBinaryData *bytes = field;
    bytes->len = hf_archive_values(archive, name, &bytes->data, bytes->len, 1);
}

void hf_archive_buffer(struct hf_archive *archive, const char *name, void *field, HF_UNUSED size_t size)
{
    struct hf_buffer *buffer = field;
    ProtobufCBinaryData data = exchange(archive, name, 0, hf_buffer_data(buffer), buffer->size).data;
    if (data.len && archive->loads)
        hf_buffer_append(buffer, data.data, data.len);
}

void hf_archive_procs(struct hf_archive *archive, const char *name, void *field, HF_UNUSED size_t size)
{
    struct hf_procs *procs = field;
    procs->count = hf_archive_values(archive, name, &procs->ids, procs->count, sizeof *procs->ids);
}

void hf_archive_runs(struct hf_archive *archive, const char *name, void *field, HF_UNUSED size_t size)
{
    struct hf_runs *runs = field;
    runs->count = hf_archive_values(archive, name, &runs->values, runs->count, sizeof *runs->values);
}

void hf_archive_message(struct hf_archive *archive, const char *name, void *pointer,
                        const ProtobufCMessageDescriptor *type)
{
    void **message = pointer;
    ProtobufCBinaryData encoded = {0};
    if (!archive->loads && *message)
        *HF_APPEND(archive->copies, archive->copy_count) = (encoded = hf_message_encode(*message)).data;
    /* The number tells an empty message from none. */
    Hf__Value value = exchange(archive, name, *message != NULL, encoded.data, encoded.len);
    if (archive->loads && !(*message = value.number ? hf_message_decode(type, value.data) : NULL) && value.number)
        hf_archive_fail(archive, "this program cannot decode the saved state's %s", name);
}

void *hf_archive_begin(struct hf_archive *archive, const char *name)
{
    assert(archive->top + 1 < archive->frames + DEPTH_LIMIT);
    *++archive->top = (struct frame){.name = stored_name(name)};
    return NULL;
}

static bool end_loop(struct hf_archive *archive)
{
    check_all_loaded(archive, archive->top--);
    return false;
}

bool hf_archive_next(struct hf_archive *archive, bool has_more)
{
    struct frame *frame = archive->top;
    check_all_loaded(archive, frame);
    frame->cursor = 0;
    frame->count++;
    return (frame->group = visit(archive, frame - 1, frame->name, has_more)) || end_loop(archive);
}

bool hf_archive_next_if(struct hf_archive *archive, bool condition)
{
    return archive->top->count ? end_loop(archive) : hf_archive_next(archive, condition);
}

bool hf_archive_next_object(struct hf_archive *archive, void *pointer, size_t size, bool is_shared)
{
    void **object = pointer;
    if (!hf_archive_next_if(archive, !archive->loads && *object))
        return false;
    uint64_t *address = &archive->top->group->number;
    if (is_shared && !archive->loads)
        *address = (uintptr_t)*object;
    void *known = *address ? hf_map_get(&archive->objects, *address) : NULL;
    if (archive->loads)
        *object = known ? known : hf_allocate(size);
    if (*address)
        hf_map_put(&archive->objects, *address, *object);
    return !known || end_loop(archive);
}

void *hf_archive_next_in_list(struct hf_archive *archive, struct hf_list *list, size_t size, size_t link_offset)
{
    if (!list->next)
        hf_list_init(list);
    struct hf_list *last = archive->top->position, *link = (last ? last : list)->next;
    if (!hf_archive_next(archive, link != list))
        return NULL;
    if (archive->loads)
        hf_list_append(list, link = (void *)((char *)hf_allocate(size) + link_offset));
    else
        archive->top->position = link;
    return (char *)link - link_offset;
}

/* Returns the entry that is next to be saved. A loaded one has no value yet. The result's `exists` is false at the end.
 */
static struct entry {
    bool exists;
    uint64_t key;
    void *value;
} next_entry(struct hf_archive *archive, const struct hf_map *map)
{
    void *value = archive->loads ? NULL : hf_map_next(map, &archive->top->position);
    if (!hf_archive_next(archive, value))
        return (struct entry){0};
    if (value)
        archive->top->group->number = map->slots[(size_t)archive->top->position - 1].key;
    return (struct entry){true, archive->top->group->number, value};
}

void *hf_archive_next_in_map(struct hf_archive *archive, struct hf_map *map, size_t size)
{
    struct entry entry = next_entry(archive, map);
    if (entry.exists && archive->loads)
        hf_map_put(map, entry.key, entry.value = hf_allocate(size));
    return entry.value;
}

void hf_archive_set(struct hf_archive *archive, const char *name, struct hf_map *set)
{
    hf_archive_begin(archive, name);
    for (struct entry entry; (entry = next_entry(archive, set)).exists;)
        if (archive->loads)
            hf_map_put(set, entry.key, set);
}

void hf_archive_message_map(struct hf_archive *archive, const char *name, struct hf_map *map,
                            const ProtobufCMessageDescriptor *type)
{
    hf_archive_begin(archive, name);
    for (struct entry entry; (entry = next_entry(archive, map)).exists;) {
        hf_archive_message(archive, "message", &entry.value, type);
        if (archive->loads && entry.value)
            hf_map_put(map, entry.key, entry.value);
    }
}

void *hf_archive_next_in_array(struct hf_archive *archive, void *array, size_t *count, size_t size)
{
    char **elements = array;
    size_t index = archive->top->count;
    if (!hf_archive_next(archive, index < *count))
        return NULL;
    if (archive->loads) {
        *elements = hf_make_room(*elements, index, size);
        memset(*elements + index * size, 0, size);
        *count = index + 1;
    }
    return *elements + index * size;
}

void *hf_archive_next_slot(struct hf_archive *archive, void *array, size_t count, size_t limit, size_t size)
{
    size_t index = archive->top->count;
    if (index == limit ? end_loop(archive) : hf_archive_next(archive, index < count))
        return (char *)array + index * size;
    return NULL;
}
