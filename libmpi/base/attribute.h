/* Attributes cached on communicators, datatypes and windows. Callbacks run without the lock. */
#pragma once

#include "libmpi/base/error.h"

/* The three kinds' callbacks differ only in their handle's type. */
typedef int hf_attribute_copier(void *handle, int keyval, void *extra_state, void *value, void *copy, int *flag);
typedef int hf_attribute_deleter(void *handle, int keyval, void *value, void *extra_state);

int hf_keyval_create(enum hf_kind kind, hf_attribute_copier *copier, hf_attribute_deleter *deleter, int *keyval,
                     void *extra_state);
int hf_keyval_free(enum hf_kind kind, int *keyval);

int hf_attribute_set(struct hf_object *object, int keyval, void *value);
int hf_attribute_get(struct hf_object *object, int keyval, void *value_out, int *found);
int hf_attribute_delete(struct hf_object *object, int keyval);

/* Stop at the first callback that fails. Deletion goes from the newest to the oldest. */
int hf_attributes_copy(struct hf_object *from, struct hf_object *to);
int hf_attributes_delete(struct hf_object *object);

/* For an object whose constructor failed: deletes every attribute, whatever the callbacks return. */
void hf_attributes_discard(struct hf_object *object);
