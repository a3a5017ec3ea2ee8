/* Attributes cached on communicators, datatypes and windows. The user's callbacks run without the library's lock. */
#pragma once

#include "libmpi/base/error.h"

/* Communicators, datatypes and windows share these callback types, since only the handle's type differs. */
typedef int hf_attribute_copier(void *handle, int keyval, void *extra_state, void *value, void *copy, int *flag);
typedef int hf_attribute_deleter(void *handle, int keyval, void *value, void *extra_state);

int hf_keyval_create(enum hf_kind kind, hf_attribute_copier *copier, hf_attribute_deleter *deleter, int *keyval,
                     void *extra_state);
int hf_keyval_free(enum hf_kind kind, int *keyval);

int hf_attribute_set(struct hf_object *object, int keyval, void *value);
int hf_attribute_get(struct hf_object *object, int keyval, void *value_out, int *found);
int hf_attribute_delete(struct hf_object *object, int keyval);

/* These copy or delete all of an object's attributes, and stop at the first callback that fails. The newest attribute
 * is deleted first. */
int hf_attributes_copy(struct hf_object *from, struct hf_object *to);
int hf_attributes_delete(struct hf_object *object);

/* Deletes every attribute, even if a callback fails. It is for cleaning up an object whose constructor failed. */
void hf_attributes_discard(struct hf_object *object);
