#include "libmpi/base/attribute.h"

#include <stdlib.h>
#include <string.h>

#include "libmpi/base/lock.h"
#include "proto/base/map.h"

/* User keyvals are numbered from here, above every predefined keyval. */
enum { FIRST_KEYVAL = 4096 };

/* An attribute key. It lives until the program has freed it and no attribute uses it. */
struct keyval {
    int number, references;
    bool freed;
    enum hf_kind kind;
    hf_attribute_copier *copier;
    hf_attribute_deleter *deleter;
    void *extra_state;
};

/* An object's attributes are listed newest first. */
struct hf_attribute {
    struct hf_attribute *next;
    struct keyval *key;
    void *value;
};

static struct hf_map keyvals;
static int next_keyval = FIRST_KEYVAL;

static int find_key(enum hf_kind kind, int keyval, struct keyval **key)
{
    *key = hf_map_get(&keyvals, (uint64_t)keyval);
    if (*key && (*key)->kind == kind)
        return MPI_SUCCESS;
    return hf_bad_value(MPI_ERR_KEYVAL, "keyval", keyval, "a key made for this kind of object");
}

static void release_key(struct keyval *key)
{
    if (!--key->references)
        free(hf_map_remove(&keyvals, (uint64_t)key->number));
}

static struct hf_attribute **place_of(struct hf_object *object, const struct keyval *key)
{
    struct hf_attribute **place = &object->attributes;
    while (*place && (*place)->key != key)
        place = &(*place)->next;
    return place;
}

static void prepend(struct hf_object *object, struct keyval *key, void *value)
{
    key->references++;
    object->attributes =
        hf_duplicate(&(struct hf_attribute){object->attributes, key, value}, sizeof(struct hf_attribute));
}

static int delete_by_key(struct hf_object *object, struct keyval *key)
{
    struct hf_attribute *attribute = *place_of(object, key);
    if (!attribute)
        return MPI_SUCCESS;
    int error = MPI_SUCCESS;
    key->references++;
    if (key->deleter) {
        void *value = attribute->value;
        int depth = hf_lock_suspend();
        error = key->deleter(hf_handle_of(object, NULL), key->number, value, key->extra_state);
        hf_lock_resume(depth);
    }
    /* Look the attribute up again, since the delete callback may have changed the list. */
    struct hf_attribute **place = place_of(object, key);
    if (!error && (attribute = *place)) {
        *place = attribute->next;
        free(attribute);
        key->references--;
    }
    release_key(key);
    return error ? hf_fail(error, "an attribute's delete callback failed") : MPI_SUCCESS;
}

int hf_keyval_create(enum hf_kind kind, hf_attribute_copier *copier, hf_attribute_deleter *deleter, int *keyval,
                     void *extra_state)
{
    struct keyval key = {next_keyval++, 1, false, kind, copier, deleter, extra_state};
    hf_map_put(&keyvals, (uint64_t)key.number, hf_duplicate(&key, sizeof key));
    *keyval = key.number;
    return MPI_SUCCESS;
}

int hf_keyval_free(enum hf_kind kind, int *keyval)
{
    struct keyval *key;
    HF_TRY(find_key(kind, *keyval, &key));
    /* Allow a key to be freed twice: a delete callback often frees its own key, and that callback runs once for each
     * attribute that has the key. */
    if (!key->freed) {
        key->freed = true;
        release_key(key);
    }
    *keyval = MPI_KEYVAL_INVALID;
    return MPI_SUCCESS;
}

int hf_attribute_set(struct hf_object *object, int keyval, void *value)
{
    struct keyval *key;
    HF_TRY(find_key(hf_kind_of(object), keyval, &key));
    key->references++;
    int error = delete_by_key(object, key);
    if (!error)
        prepend(object, key, value);
    release_key(key);
    return error;
}

int hf_attribute_get(struct hf_object *object, int keyval, void *value_out, int *found)
{
    struct keyval *key;
    HF_TRY(find_key(hf_kind_of(object), keyval, &key));
    const struct hf_attribute *attribute = *place_of(object, key);
    *found = attribute != NULL;
    if (attribute)
        memcpy(value_out, &attribute->value, sizeof attribute->value);
    return MPI_SUCCESS;
}

int hf_attribute_delete(struct hf_object *object, int keyval)
{
    struct keyval *key;
    HF_TRY(find_key(hf_kind_of(object), keyval, &key));
    return delete_by_key(object, key);
}

static int copy_one(struct hf_object *from, struct hf_object *to, struct keyval *key)
{
    const struct hf_attribute *attribute = *place_of(from, key);
    if (!attribute || !key->copier)
        return MPI_SUCCESS;
    void *value = attribute->value, *copy = value;
    int wanted = 1, error = MPI_SUCCESS;
    if ((uintptr_t)key->copier != (uintptr_t)MPI_COMM_DUP_FN) {
        int depth = hf_lock_suspend();
        error = key->copier(hf_handle_of(from, NULL), key->number, key->extra_state, value, &copy, &wanted);
        hf_lock_resume(depth);
    }
    if (error)
        return hf_fail(error, "an attribute's copy callback failed");
    if (wanted)
        prepend(to, key, copy);
    return MPI_SUCCESS;
}

int hf_attributes_copy(struct hf_object *from, struct hf_object *to)
{
    /* The copy callbacks may change the list of attributes, so collect its keys before calling any. */
    struct keyval **keys = NULL;
    size_t count = 0;
    for (struct hf_attribute *attribute = from->attributes; attribute; attribute = attribute->next) {
        attribute->key->references++;
        *HF_APPEND(keys, count) = attribute->key;
    }
    int error = MPI_SUCCESS;
    while (count--) {
        if (!error)
            error = copy_one(from, to, keys[count]);
        release_key(keys[count]);
    }
    free(keys);
    return error;
}

int hf_attributes_delete(struct hf_object *object)
{
    while (object->attributes)
        HF_TRY(delete_by_key(object, object->attributes->key));
    return MPI_SUCCESS;
}

void hf_attributes_discard(struct hf_object *object)
{
    while (hf_attributes_delete(object) && object->attributes) {
        struct hf_attribute *refused = object->attributes;
        object->attributes = refused->next;
        release_key(refused->key);
        free(refused);
    }
}
