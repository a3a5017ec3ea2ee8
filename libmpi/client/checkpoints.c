#include "libmpi/client/checkpoints.h"

#include "libmpi/client/messages.h"
#include "libmpi/progress/progress.h"

#define REQUEST(KIND, ...) \
    HF_MESSAGE(CheckpointRequest, checkpoint_request, .kind = HF__CHECKPOINT_REQUEST__KIND__##KIND, __VA_ARGS__)

static uint64_t news_count;

static void on_news(HF_UNUSED const Hf__Notice *notice)
{
    news_count++;
}

HF_AT_LOAD static void subscribe(void)
{
    hf_daemon_subscribe(HF__NOTICE__BODY_CHECKPOINT_NEWS, on_news);
}

/* Sends the request, with `fd` unless that is -1, and returns the reply. While the daemon answers "pending", asks again
 * after each CHECKPOINT_NEWS notice. */
static Hf__Notice *ask(Hf__CheckpointRequest *request, int fd, struct hf_passed_fds *passed)
{
    for (;; fd = -1) {
        uint64_t seen = news_count;
        hf_daemon_send_fd(HF_RANK_REQUEST(CHECKPOINT, .checkpoint = request), fd);
        Hf__Notice *notice = hf_daemon_receive(passed);
        if (!notice->checkpoint->pending)
            return notice;
        hf_message_free(notice);
        if (request->kind == HF__CHECKPOINT_REQUEST__KIND__STORE)
            request->kind = HF__CHECKPOINT_REQUEST__KIND__ASK_HOLDERS;
        hf_progress_expect_daemon(true);
        HF_WAIT_UNTIL(news_count != seen, NULL);
        hf_progress_expect_daemon(false);
    }
}

int hf_daemon_store_part(uint64_t id, uint32_t rank, int fd, uint64_t holders[HF_COPY_LIMIT])
{
    Hf__Notice *notice = ask(REQUEST(STORE, .id = id, .rank = rank), fd, NULL);
    const Hf__CheckpointReply *reply = notice->checkpoint;
    for (size_t i = 0; i < HF_COPY_LIMIT; i++)
        holders[i] = i < reply->n_holders ? reply->holders[i] : 0;
    int error = *reply->problem ? hf_fail(MPI_ERR_NO_MEM, "%s", reply->problem) : MPI_SUCCESS;
    hf_message_free(notice);
    return error;
}

struct hf_newest_version hf_daemon_find_checkpoint(const char *name, uint32_t rank)
{
    Hf__Notice *notice = ask(REQUEST(FIND, .name = (char *)name, .rank = rank), -1, NULL);
    const Hf__CheckpointReply *reply = notice->checkpoint;
    struct hf_newest_version newest = {reply->version, reply->id, reply->ranks, reply->size, reply->complete};
    hf_message_free(notice);
    return newest;
}

int hf_daemon_open_part(uint64_t id, uint32_t rank, uint32_t *ranks, char **problem)
{
    struct hf_passed_fds passed = {0};
    Hf__Notice *notice = ask(REQUEST(OPEN, .id = id, .rank = rank), -1, &passed);
    *ranks = notice->checkpoint->ranks;
    *problem = hf_format("%s", notice->checkpoint->problem);
    hf_message_free(notice);
    return hf_passed_fds_take(&passed);
}

void hf_daemon_announce_restore(const char *name, struct hf_saved_version version)
{
    hf_message_free(
        ask(REQUEST(ANNOUNCE, .name = (char *)name, .id = version.id, .version = version.version), -1, NULL));
}

struct iovec hf_daemon_job_provenance(bool *adopts)
{
    Hf__Notice *notice = ask(REQUEST(DESCRIBE_JOB, ), -1, NULL);
    Hf__CheckpointReply *reply = notice->checkpoint;
    struct iovec encoded = {reply->provenance.data, reply->provenance.len};
    reply->provenance = (ProtobufCBinaryData){0};
    *adopts = reply->adopt;
    hf_message_free(notice);
    return encoded;
}
