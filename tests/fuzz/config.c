/* The other text that people write: holdfastd's options and config file, the library's settings, and the lists of nodes
 * that holdfast takes. The command's first word says which. */
#include <stdlib.h>
#include <string.h>

#include "daemon/main/options.h"
#include "libmpi/base/settings.h"
#include "proto/cli/ranges.h"
#include "proto/layout/control_block.h"
#include "tests/fuzz/command.h"

enum { ALLOCATION_LIMIT = 5000 };

static void read_daemon_options(char **words)
{
    static struct hf_daemon_options options;
    hf_daemon_options_read(&options, words);
    assert(*options.name && options.listen.port && options.slots <= HF_MAILBOX_LIMIT);
    assert(*options.key_path == '/' && *options.socket_path == '/' && *options.state_directory == '/');
    assert(options.cluster.node_timeout_ms >= 100 && options.ports.first <= options.ports.last);
    for (size_t i = 0; i < options.seed_count; i++)
        assert(*options.seeds[i].host && options.seeds[i].port);
}

static void read_settings(void)
{
    hf_settings_load();
    hf_settings_warn_of_typos();
    for (const struct hf_setting *setting = hf_setting_table; setting < hf_setting_table + hf_setting_count; setting++)
        assert(*setting->value >= setting->range.least && *setting->value <= setting->range.most);
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

/* What holdfast prints must name the same nodes when it is typed back. */
static void read_nodes(const char *list)
{
    char **names = NULL, **again = NULL;
    size_t count = 0, again_count = 0;
    hf_unfold_names(list, &names, &count);
    hf_unfold_names(hf_fold_names((const char **)names, count), &again, &again_count);
    qsort(names, count, sizeof *names, compare_names);
    qsort(again, again_count, sizeof *again, compare_names);
    for (size_t i = 0; i < count; i++)
        assert(bsearch(&names[i], again, again_count, sizeof *again, compare_names));
    for (size_t i = 0; i < again_count; i++)
        assert(bsearch(&again[i], names, count, sizeof *names, compare_names));
}

void fuzz_run(struct fuzz_input input)
{
    int count;
    char **words = fuzz_take_command(input, &count);
    fuzz_stop_after_allocations(ALLOCATION_LIMIT);
    if (count > 1 && !strcmp(words[0], "holdfast"))
        read_nodes(words[1]);
    else if (count && !strcmp(words[0], "holdfastd"))
        read_daemon_options(words);
    else
        read_settings();
}
