/* Inside the library, functions report an error by returning its MPI error class. The function that detects the error
 * also records a sentence of detail, which the fatal error handler prints. */
#pragma once

#include "libmpi/base/object.h"

/* Returns from the caller if `call` fails. */
#define HF_TRY(call)             \
    do {                         \
        int error_ = (call);     \
        if (HF_UNLIKELY(error_)) \
            return error_;       \
    } while (0)

#define HF_COLD __attribute__((cold))

/* Each of these records a message that describes the error in this thread's current MPI call, and returns the error
 * class. */
int hf_fail(int error, const char *format, ...) HF_PRINTF(2, 3) HF_COLD;
int hf_bad_value(int error, const char *name, MPI_Count value, const char *expected) HF_COLD;
int hf_bad_handle(int error, const char *name, const char *null_name) HF_COLD;
int hf_null_argument(int error, const char *name) HF_COLD;
int hf_out_of_memory(size_t bytes) HF_COLD;

/* Directs the current call's error to the error handler of `owner`, such as a request's communicator. This is for calls
 * such as MPI_Wait, whose arguments include no object with an error handler. */
void hf_error_blame(struct hf_object *owner);

const char *hf_error_detail(void);
struct hf_object *hf_error_blamed(void);
void hf_error_forget(void);

/* These return a predefined error class's name and text, such as "MPI_ERR_TAG" and "invalid tag". They return NULL for
 * any other number. */
const char *hf_error_class_name(int error);
const char *hf_error_class_text(int error);
