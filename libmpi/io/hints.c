#include <stdio.h>
#include <stdlib.h>

#include "libmpi/io/team.h"
#include "libmpi/runtime/settings.h"

enum { SMALLEST_WINDOW = 64, LARGEST_WINDOW = 1024 * HF_MIB };

/* Every rank of a small group aggregates, and one in this many of a large one. */
enum { RANKS_PER_AGGREGATOR = 16 };

/* -1 if there is none. */
static MPI_Count number_in(const struct hf_info *info, const char *key, int base)
{
    const char *text = hf_info_value(info, key);
    if (!text)
        return -1;
    char *end;
    MPI_Count number = strtoll(text, &end, base);
    return end == text || end[strspn(end, " \t\r\n")] ? -1 : number;
}

int hf_file_permissions(const struct hf_info *info)
{
    MPI_Count permissions = number_in(info, "file_perm", 8);
    return permissions < 0 || permissions > 0777 ? 0666 : (int)permissions;
}

void hf_file_take_hints(struct hf_file *file, const struct hf_info *info)
{
    struct hf_aggregation *aggregation = &file->aggregation;
    const char *wanted = hf_info_value(info, "collective_buffering");
    MPI_Count window = number_in(info, "cb_buffer_size", 10), aggregators = number_in(info, "cb_nodes", 10);
    int size = file->comm->size;
    if (!aggregation->window_bytes || (!aggregation->most_aggregators && hf_info_says(wanted, "true")))
        aggregation->most_aggregators = HF_MAX(HF_MIN(size, RANKS_PER_AGGREGATOR), size / RANKS_PER_AGGREGATOR);
    if (!aggregation->window_bytes)
        aggregation->window_bytes = hf_settings.io_buffer;
    aggregation->long_run_bytes = hf_settings.io_long_run;
    if (window > 0)
        aggregation->window_bytes = HF_MIN(HF_MAX(window, SMALLEST_WINDOW), LARGEST_WINDOW);
    if (aggregators > 0 && aggregation->most_aggregators)
        aggregation->most_aggregators = HF_MIN(aggregators, size);
    if (hf_info_says(wanted, "false"))
        aggregation->most_aggregators = 0;
}

int hf_file_set_info(struct hf_file *file, const struct hf_info *info)
{
    HF_TRY(hf_share_outcome(file->comm, MPI_SUCCESS));
    hf_file_take_hints(file, info);
    return MPI_SUCCESS;
}

static void put_number(struct hf_info *info, const char *key, MPI_Count number)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)number);
    hf_info_put(info, key, text);
}

int hf_file_get_info(const struct hf_file *file, struct hf_info **info)
{
    *info = hf_info_new(NULL);
    if (strlen(file->name) < MPI_MAX_INFO_VAL)
        hf_info_put(*info, "filename", file->name);
    hf_info_put(*info, "collective_buffering", file->aggregation.most_aggregators ? "true" : "false");
    put_number(*info, "cb_buffer_size", file->aggregation.window_bytes);
    put_number(*info, "cb_nodes", file->aggregation.most_aggregators);
    hf_info_put(*info, "mpi_memory_alloc_kinds", HF_MEMORY_KINDS);
    return MPI_SUCCESS;
}
