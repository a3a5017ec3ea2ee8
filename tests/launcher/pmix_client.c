/* A program that knows PMIx and nothing of Holdfast: pmix_client [ACTION]. The last rank does the action. */
#include <pmix.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(99)))

static pmix_proc_t self;
static sem_t heard;

static pmix_value_t *get(pmix_rank_t rank, const char *key)
{
    pmix_proc_t proc = self;
    pmix_value_t *value = NULL;
    proc.rank = rank;
    return PMIx_Get(&proc, key, NULL, 0, &value) ? NULL : value;
}

static void on_loss(size_t id, pmix_status_t status, const pmix_proc_t *source, pmix_info_t info[], size_t count,
                    pmix_info_t results[], size_t result_count, pmix_event_notification_cbfunc_fn_t done, void *data)
{
    (void)id, (void)status, (void)source, (void)results, (void)result_count;
    for (size_t i = 0; i < count; i++)
        if (!strcmp(info[i].key, PMIX_EVENT_AFFECTED_PROC))
            printf("heard of rank %u\n", info[i].value.data.proc->rank);
    done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, data);
    sem_post(&heard);
}

static void publish(bool collect)
{
    pmix_value_t value = {PMIX_UINT32, {.uint32 = self.rank * 7}};
    pmix_info_t setting = {PMIX_COLLECT_DATA, 0, {PMIX_BOOL, {.flag = collect}}};
    REQUIRE(!PMIx_Put(PMIX_GLOBAL, "number", &value) && !PMIx_Commit() && !PMIx_Fence(NULL, 0, &setting, 1));
}

int main(int argc, char **argv)
{
    const char *action = argc > 1 ? argv[1] : "";
    setvbuf(stdout, NULL, _IOLBF, 0);
    sem_init(&heard, 0, 0);
    REQUIRE(!PMIx_Init(&self, NULL, 0));
    uint32_t size = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE)->data.uint32;
    bool last = self.rank == size - 1;
    REQUIRE(PMIx_Register_event_handler(&(pmix_status_t){PMIX_ERR_PROC_ABORTED}, 1, NULL, 0, on_loss, NULL, NULL) >= 0);
    publish(strcmp(action, "fetch"));
    for (uint32_t rank = 0; rank < size; rank++)
        REQUIRE(get(rank, "number") && get(rank, "number")->data.uint32 == rank * 7);
    printf("rank %u of %u, program %u, on %s with %s\n", self.rank, size, get(self.rank, PMIX_APPNUM)->data.uint32,
           get(self.rank, PMIX_HOSTNAME)->data.string, get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS)->data.string);
    REQUIRE(!PMIx_Fence(NULL, 0, NULL, 0));
    if (last && !strcmp(action, "abort"))
        PMIx_Abort(42, "on purpose", NULL, 0);
    if (last && !strcmp(action, "exit"))
        return 0;
    if (last && (!strcmp(action, "die") || (!strcmp(action, "die-once") && *getenv("HOLDFAST_RESTARTS") == '0')))
        raise(SIGKILL);
    if (!strcmp(action, "die") || !strcmp(action, "listen"))
        sem_wait(&heard);
    REQUIRE(!PMIx_Fence(NULL, 0, NULL, 0) || *action);
    REQUIRE(!PMIx_Finalize(NULL, 0));
    puts("finished");
    return 0;
}
