/* All that mpiexec reads before it starts a job: its options, hostfiles, --configfile, and Slurm's variables. */
#include <stdlib.h>
#include <string.h>

#include "launcher/mpiexec/hosts.h"
#include "proto/base/procs.h"
#include "proto/loop/machine.h"
#include "tests/fuzz/command.h"

enum { ALLOCATION_LIMIT = 20000 };

void fuzz_prepare(void)
{
    hf_machine();
}

static void check_plan(const Hf__JobSpec *spec)
{
    uint64_t ranks = 0;
    assert(spec->n_apps && spec->n_hosts);
    for (size_t i = 0; i < spec->n_apps; i++) {
        assert(spec->apps[i]->n_argv && spec->apps[i]->ranks);
        ranks += spec->apps[i]->ranks;
    }
    assert(ranks <= HF_PROC_LIMIT && spec->input_rank < ranks);
    for (size_t i = 0; i < spec->n_hosts; i++) {
        const char *name = spec->hosts[i]->name;
        assert(spec->hosts[i]->slots && *name && *name != '-' && !strpbrk(name, " \t\n\"'`$;&|<>()*?\\"));
    }
    for (size_t i = 0; i < spec->n_injections; i++)
        assert(spec->injections[i]->index < (spec->injections[i]->node ? spec->n_hosts : ranks));
}

void fuzz_run(struct fuzz_input input)
{
    static struct hf_options options;
    int count;
    char **words = fuzz_take_command(input, &count);
    fuzz_stop_after_allocations(ALLOCATION_LIMIT);
    hf_options_parse(&options, count, words);
    hf_hosts_plan(&options);
    check_plan(&options.spec);
}
