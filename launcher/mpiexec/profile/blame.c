/* A rank often waits for one that is waiting itself, as in the tree of a collective. So a rank that was waited for
 * passes the blame on to those that it waited for, as far as its own waiting explains its lateness. What it keeps is
 * what it caused. */
#include "launcher/mpiexec/profile/blame.h"

#include <stdlib.h>

enum { MOST_STEPS = 200 };

struct account {
    double waited, longest_wait_for_it; /* each in all, on known ranks */
    double to_pass, received;
};

#define EACH_WAIT(wait, late, job, rank)                                                       \
    for (Hf__PeerProfile **wait = (rank)->profile->peers;                                      \
         wait && wait < (rank)->profile->peers + (rank)->profile->n_peers; wait++)             \
        for (const struct hf_profiled_rank *late = hf_map_get(&(job)->by_proc, (*wait)->proc); \
             late && (*wait)->waiting_ns; late = NULL)

static void pass_on(const struct hf_profiled_job *job, struct account *accounts)
{
    for (size_t i = 0; i < job->count; i++)
        EACH_WAIT (wait, late, job, job->ranks[i])
            accounts[late->index].received += accounts[i].to_pass * (double)(*wait)->waiting_ns / accounts[i].waited;
}

double *hf_blame(const struct hf_profiled_job *job)
{
    struct account *accounts = hf_allocate(job->count * sizeof *accounts);
    double *caused = hf_allocate(job->count * sizeof *caused);
    for (size_t i = 0; i < job->count; i++) {
        EACH_WAIT (wait, late, job, job->ranks[i])
            accounts[i].to_pass = accounts[i].waited += (double)(*wait)->waiting_ns;
        EACH_WAIT (wait, late, job, job->ranks[i])
            accounts[late->index].longest_wait_for_it =
                HF_MAX(accounts[late->index].longest_wait_for_it, accounts[i].waited);
    }
    for (int step = 1; step <= MOST_STEPS; step++) {
        pass_on(job, accounts);
        for (size_t i = 0; i < job->count; i++) {
            struct account *own = &accounts[i];
            bool passes = own->waited && own->received && step < MOST_STEPS;
            own->to_pass = passes ? own->received * HF_MIN(own->waited / own->longest_wait_for_it, 1) : 0;
            caused[i] += own->received - own->to_pass;
            own->received = 0;
        }
    }
    free(accounts);
    return caused;
}
