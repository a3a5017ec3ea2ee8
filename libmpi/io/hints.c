#include "libmpi/base/settings.h"
#include "libmpi/gpu/gpu.h"
#include "libmpi/io/team.h"

enum { SMALLEST_WINDOW = 64, LARGEST_WINDOW = 1024 * HF_MIB };

/* By default one rank in 16 is an aggregator, but there are at least 16 aggregators if the group has that many
 * ranks. */
enum { RANKS_PER_AGGREGATOR = 16 };

int hf_file_permissions(const struct hf_info *info)
{
    MPI_Count permissions = hf_info_number(info, "file_perm", 8);
    return permissions < 0 || permissions > 0777 ? 0666 : (int)permissions;
}

void hf_file_take_hints(struct hf_file *file, const struct hf_info *info)
{
    struct hf_aggregation *aggregation = &file->aggregation;
    const char *wanted = hf_info_value(info, "collective_buffering");
    MPI_Count window = hf_info_number(info, "cb_buffer_size", 10), aggregators = hf_info_number(info, "cb_nodes", 10);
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

int hf_file_get_info(const struct hf_file *file, struct hf_info **info)
{
    *info = hf_info_new(NULL);
    if (strlen(file->name) < MPI_MAX_INFO_VAL)
        hf_info_put(*info, "filename", file->name);
    hf_info_put(*info, "collective_buffering", file->aggregation.most_aggregators ? "true" : "false");
    hf_info_put_number(*info, "cb_buffer_size", file->aggregation.window_bytes);
    hf_info_put_number(*info, "cb_nodes", file->aggregation.most_aggregators);
    hf_info_put(*info, "mpi_memory_alloc_kinds", hf_memory_kinds());
    return MPI_SUCCESS;
}
