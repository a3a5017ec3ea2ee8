#include "libmpi/core/error_codes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_ADDED = MPI_ERR_LASTCODE + 1 };

/* An error class or code that the user added. A class has its own number in `class`. */
struct added {
    int class;      /* 0 once removed */
    int code_count; /* for a class, how many codes it has */
    char *text;
};

int hf_last_used_code = MPI_ERR_LASTCODE;

static struct added *added;
static size_t added_count;

static struct added *find(int code)
{
    bool in_range = code >= FIRST_ADDED && (size_t)(code - FIRST_ADDED) < added_count;
    return in_range && added[code - FIRST_ADDED].class ? &added[code - FIRST_ADDED] : NULL;
}

static int append(int class)
{
    *HF_APPEND(added, added_count) = (struct added){.class = class};
    return hf_last_used_code = MPI_ERR_LASTCODE + (int)added_count;
}

static void forget(struct added *entry)
{
    free(entry->text);
    *entry = (struct added){0};
    while (added_count && !added[added_count - 1].class)
        added_count--;
    hf_last_used_code = MPI_ERR_LASTCODE + (int)added_count;
}

const char *hf_error_code_text(int code)
{
    const struct added *entry = find(code);
    return !entry ? hf_error_class_text(code) : entry->text ? entry->text : "";
}

int hf_error_class(int code, int *class)
{
    if (!hf_error_code_text(code))
        return hf_bad_value(MPI_ERR_ARG, "errorcode", code, "an error code");
    *class = find(code) ? find(code)->class : code;
    return MPI_SUCCESS;
}

int hf_error_string(int code, char *text, int *length)
{
    const char *name = hf_error_class_name(code), *meaning = hf_error_code_text(code);
    if (!meaning)
        return hf_bad_value(MPI_ERR_ARG, "errorcode", code, "an error code");
    *length = name ? sprintf(text, "%s: %s", name, meaning) : sprintf(text, "%s", meaning);
    return MPI_SUCCESS;
}

int hf_add_error_class(int *class)
{
    *class = append(hf_last_used_code + 1);
    return MPI_SUCCESS;
}

int hf_add_error_code(int class, int *code)
{
    struct added *entry = find(class);
    if (entry ? entry->class != class : class == MPI_SUCCESS || !hf_error_class_name(class))
        return hf_bad_value(MPI_ERR_ARG, "errorclass", class, "an error class");
    if (entry)
        entry->code_count++;
    *code = append(class);
    return MPI_SUCCESS;
}

int hf_add_error_string(int code, const char *text)
{
    struct added *entry = find(code);
    if (!entry)
        return hf_bad_value(MPI_ERR_ARG, "errorcode", code, "a class or code that was added");
    if (strnlen(text, MPI_MAX_ERROR_STRING) == MPI_MAX_ERROR_STRING)
        return hf_fail(MPI_ERR_ARG, "string is longer than %d characters", MPI_MAX_ERROR_STRING - 1);
    free(entry->text);
    entry->text = hf_format("%s", text);
    return MPI_SUCCESS;
}

int hf_remove_error_class(int class)
{
    struct added *entry = find(class);
    if (!entry || entry->class != class)
        return hf_bad_value(MPI_ERR_ARG, "errorclass", class, "a class that was added");
    if (entry->code_count || entry->text)
        return hf_fail(MPI_ERR_ARG, "errorclass still has %s", entry->code_count ? "codes" : "a string");
    forget(entry);
    return MPI_SUCCESS;
}

int hf_remove_error_code(int code)
{
    struct added *entry = find(code);
    if (!entry || entry->class == code)
        return hf_bad_value(MPI_ERR_ARG, "errorcode", code, "a code that was added");
    if (entry->text)
        return hf_fail(MPI_ERR_ARG, "errorcode still has a string");
    if (find(entry->class))
        find(entry->class)->code_count--;
    forget(entry);
    return MPI_SUCCESS;
}

int hf_remove_error_string(int code)
{
    struct added *entry = find(code);
    if (!entry || !entry->text)
        return hf_bad_value(MPI_ERR_ARG, "errorcode", code, "a class or code with a string that was added");
    free(entry->text);
    entry->text = NULL;
    return MPI_SUCCESS;
}
