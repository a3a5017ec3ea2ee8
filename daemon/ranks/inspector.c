#include "daemon/ranks/inspector.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/resources.h"

enum { UNANSWERED_LIMIT = 16 };

struct hf_inspector {
    struct hf_stream *stream;
    unsigned unanswered;
};

static void (*on_answer)(struct hf_rank *rank, const Hf__Inspection *answer);

void hf_inspectors_listen(void (*listener)(struct hf_rank *rank, const Hf__Inspection *answer))
{
    on_answer = listener;
}

static void on_inspection(void *owner, const void *message)
{
    struct hf_rank *rank = owner;
    /* Close the socket if the rank answers without being asked. The socket has no rate limit, so a rank could otherwise
     * flood the daemon through it. */
    if (rank->inspector->unanswered--)
        on_answer(rank, message);
    else
        hf_inspector_close(rank);
}

static void on_inspector_ended(void *rank, HF_UNUSED const char *problem)
{
    hf_inspector_close(rank);
}

static const struct hf_stream_handler handler = {&hf__inspection__descriptor, on_inspection, on_inspector_ended};

int hf_inspector_open(struct hf_rank *rank)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return -1;
    struct hf_inspector inspector = {0};
    if (hf_descriptor_fits(ends[0], HF_FOR_JOBS))
        inspector.stream = hf_stream_open(hf_daemon.loop, ends[0], ends[0], &handler, rank);
    if (inspector.stream) {
        rank->inspector = hf_duplicate(&inspector, sizeof inspector);
        return ends[1];
    }
    close(ends[0]);
    close(ends[1]);
    return -1;
}

void hf_inspector_close(struct hf_rank *rank)
{
    if (!rank->inspector)
        return;
    hf_stream_close(rank->inspector->stream);
    free(rank->inspector);
    rank->inspector = NULL;
    on_answer(rank, NULL);
}

bool hf_inspector_ask(struct hf_rank *rank, const Hf__Inquiry *inquiry)
{
    if (!rank->inspector || rank->inspector->unanswered >= UNANSWERED_LIMIT)
        return false;
    rank->inspector->unanswered++;
    hf_stream_send(rank->inspector->stream, inquiry);
    return true;
}

void hf_inspector_tell(struct hf_rank *rank, const Hf__Inquiry *inquiry)
{
    hf_stream_send(rank->inspector->stream, inquiry);
}

void hf_inspector_serialize(struct hf_archive *archive, struct hf_rank *rank)
{
    HF_ARCHIVE_OPTIONAL (archive, rank->inspector) {
        struct hf_inspector *inspector = rank->inspector;
        HF_ARCHIVE(archive, inspector->unanswered);
        hf_stream_serialize(archive, &inspector->stream, hf_daemon.loop, &handler, rank);
    }
}
