/* Converts Fortran's strings, which are padded with blanks and have their lengths in hidden arguments. */
#include <limits.h>
#include <string.h>

#include "libmpi/bindings/fortran/glue.h"

static const char unset[] = "\x01\xff";

char *hf_string_in(struct hf_scratch *scratch, const char *text, size_t length, bool keep_leading)
{
    while (length && text[length - 1] == ' ')
        length--;
    for (; length && !keep_leading && *text == ' '; length--)
        text++;
    char *copy = hf_scratch_take(scratch, (long)length + 1, 1);
    *(char *)mempcpy(copy, length ? text : "", length) = '\0';
    return copy;
}

/* Converts `count` Fortran strings, which start `stride` bytes apart, to a NULL-terminated array of C strings. */
static char **list_of(struct hf_scratch *scratch, const char *texts, size_t length, size_t stride, long count)
{
    char **list = hf_scratch_take(scratch, count + 1, sizeof *list);
    for (long i = 0; i < count; i++)
        list[i] = hf_string_in(scratch, texts + (size_t)i * stride, length, false);
    list[count] = NULL;
    return list;
}

static bool is_blank(const char *text, size_t length)
{
    while (length && text[length - 1] == ' ')
        length--;
    return !length;
}

static char **list_up_to_blank(struct hf_scratch *scratch, const char *texts, size_t length, size_t stride)
{
    long count = 0;
    while (!is_blank(texts + (size_t)count * stride, length))
        count++;
    return list_of(scratch, texts, length, stride, count);
}

char **hf_strings_in(struct hf_scratch *scratch, const char *texts, size_t length, long count)
{
    return list_of(scratch, texts, length, length, HF_MAX(count, 0));
}

char **hf_argv_in(struct hf_scratch *scratch, const char *texts, size_t length, bool wanted)
{
    if (!wanted || HF_IS_SPECIAL(texts, mpiprivc_, .argv_null, argv_null))
        return MPI_ARGV_NULL;
    return list_up_to_blank(scratch, texts, length, length);
}

/* Converts MPI_Comm_spawn_multiple's array_of_argv for `count` commands. The array is column-major, so one command's
 * arguments are `count` strings apart. */
char ***hf_argvs_in(struct hf_scratch *scratch, const char *texts, size_t length, long count)
{
    if (count <= 0 || HF_IS_SPECIAL(texts, mpiprivc_, .argvs_null, argvs_null))
        return MPI_ARGVS_NULL;
    char ***lists = hf_scratch_take(scratch, count, sizeof *lists);
    for (long i = 0; i < count; i++)
        lists[i] = list_up_to_blank(scratch, texts + (size_t)i * length, length, (size_t)count * length);
    return lists;
}

char *hf_string_unset(struct hf_scratch *scratch)
{
    return memcpy(hf_scratch_take(scratch, MPI_MAX_LIBRARY_VERSION_STRING, 1), unset, sizeof unset);
}

void hf_string_out(const char *from, char *to, size_t length)
{
    if (!strcmp(from, unset))
        return;
    size_t used = strnlen(from, length);
    memset(mempcpy(to, from, used), ' ', length - used);
}

/* Converts a Fortran buffer length to C's, which counts the terminating null. */
static int with_null(int length)
{
    return length + (length > 0 && length < INT_MAX);
}

int hf_fortran_info_get_string(MPI_Info info, const char *key, int *length, char *value, int *found)
{
    int room = with_null(*length), error = PMPI_Info_get_string(info, key, &room, value, found);
    if (!error && *found)
        *length = room - 1;
    return error;
}

int hf_fortran_session_get_nth_pset(MPI_Session session, MPI_Info info, int n, int *length, char *name)
{
    int room = with_null(*length), error = PMPI_Session_get_nth_pset(session, info, n, &room, name);
    if (!error)
        *length = room - 1;
    return error;
}
