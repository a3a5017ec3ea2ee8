#include "launcher/mpiexec/hosts.h"

#include <ctype.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "proto/board.h"
#include "proto/message.h"
#include "proto/procs.h"

static void add_host(Hf__JobSpec *spec, const char *name, uint32_t slots)
{
    /* Names differ in letter case only by accident, and the daemons compare them exactly. */
    for (size_t i = 0; i < spec->n_hosts; i++)
        if (!strcasecmp(spec->hosts[i]->name, name))
            name = spec->hosts[i]->name;
    Hf__Host *host = HF_MESSAGE(Host, host, .name = hf_format("%s", name), .slots = slots);
    *HF_APPEND(spec->hosts, spec->n_hosts) = hf_duplicate(host, sizeof *host);
}

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

void hf_hosts_add_list(Hf__JobSpec *spec, const char *list)
{
    char *copy = hf_format("%s", list), *rest = copy;
    size_t before = spec->n_hosts;
    for (char *entry; (entry = strsep(&rest, ","));) {
        char *slots = entry, *name = trim(strsep(&slots, ":"));
        if (!*name && !slots)
            continue;
        /* A name reaches the agent as an argument, where a leading dash would make it an option. */
        if (!*name || *name == '-' ||
            name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@")])
            hf_usage_error("'%s' is not a host name", name);
        add_host(spec, name, slots ? hf_parse_count("a host's slots", trim(slots), 1, HF_SEAT_LIMIT) : 0);
    }
    if (spec->n_hosts == before)
        hf_usage_error("the list of hosts is empty");
    free(copy);
}

const char *hf_host_own_name(void)
{
    static char name[HOST_NAME_MAX + 1] = "localhost";
    gethostname(name, sizeof name - 1);
    return name;
}

bool hf_host_is_local(const char *name)
{
    const char *own = hf_host_own_name();
    size_t length = strcspn(own, ".");
    bool same_short_name =
        strcspn(name, ".") == length && !strncasecmp(name, own, length) && (!name[length] || !own[length]);
    return same_short_name || !strcasecmp(name, own) || !strcasecmp(name, "localhost") || !strcmp(name, "127.0.0.1");
}

static uint32_t processor_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : (uint32_t)CPU_COUNT(&allowed);
}

/* Returns the job's ranks. A lone program without -n fills the slots. */
static uint64_t count_ranks(Hf__JobSpec *spec, uint64_t slots)
{
    uint64_t ranks = 0;
    for (size_t i = 0; i < spec->n_apps; i++) {
        if (!spec->apps[i]->ranks)
            spec->apps[i]->ranks = spec->n_apps == 1 ? (uint32_t)HF_MIN(slots, HF_PROC_LIMIT) : 1;
        ranks += spec->apps[i]->ranks;
    }
    if (ranks > HF_PROC_LIMIT)
        hf_usage_error("a job has at most %d ranks", HF_PROC_LIMIT);
    return ranks;
}

void hf_hosts_plan(struct hf_options *options)
{
    Hf__JobSpec *spec = &options->spec;
    for (uint32_t i = 0; i < options->virtual_nodes; i++) {
        char *name = hf_format("node%u", i);
        add_host(spec, name, 0);
        free(name);
    }
    if (!spec->n_hosts)
        add_host(spec, hf_host_own_name(), processor_count());
    uint64_t slots = 0, uncounted = 0;
    for (size_t i = 0; i < spec->n_hosts; i++) {
        slots += spec->hosts[i]->slots;
        uncounted += !spec->hosts[i]->slots;
    }
    uint64_t ranks = count_ranks(spec, slots + uncounted), unplaced = ranks > slots ? ranks - slots : 0;
    for (size_t i = 0; i < spec->n_hosts; i++) {
        if (spec->hosts[i]->slots)
            continue;
        uint64_t share = (unplaced + uncounted - 1) / uncounted;
        spec->hosts[i]->slots = (uint32_t)HF_MAX(share, 1);
        unplaced -= share;
        uncounted--;
    }
    for (size_t i = 0; i < spec->n_injections; i++) {
        const Hf__Injection *injection = spec->injections[i];
        uint64_t limit = injection->node ? spec->n_hosts : ranks;
        const char *what = injection->node ? "node" : "rank";
        if (injection->index >= limit)
            hf_usage_error("--inject names %s %u, but the last %s is %llu", what, injection->index, what,
                           (unsigned long long)limit - 1);
    }
}
