/* A job of Holdfast's as the launcher of its sequel (daemon/ranks/sequels.h). */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "control.pb-c.h"
#include "libmpi/base/error.h"
#include "libmpi/client/launcher.h"
#include "libmpi/client/messages.h"
#include "pmix_service.pb-c.h"
#include "proto/base/map.h"
#include "proto/wire/version.h"

static Hf__Sequel *sequel;
static const char *socket_path;
static uint64_t outer_job;
static uint32_t outer_proc;

/* Only the first rank of each node has these. */
static int connection = -1;
static struct hf_buffer received;
static uint64_t *nodes;
static size_t node_count;
static struct hf_map notes;

static int open_client(struct hf_launched_process *process)
{
    *process = (struct hf_launched_process){
        sequel->rank, sequel->app_number, .is_first = sequel->rank == sequel->layout->ranks[0],
        .node_key = hf_hash_add(hf_hash_text(outer_job + outer_proc - sequel->rank, socket_path), sequel->number)};
    return MPI_SUCCESS;
}

static int describe_node(Hf__NodeLayout **layout)
{
    *layout = hf_message_copy(sequel->layout);
    return MPI_SUCCESS;
}

static uint64_t key_of(uint64_t round, uint64_t node)
{
    return hf_hash_add(node, round);
}

static int receive(void)
{
    Hf__PmixNotice *notice = NULL;
    if (received.size || hf_fd_is_ready(connection, POLLIN, HF_LOCAL_RANKS_LIMIT_S * 1000))
        notice = hf_unix_receive_message(connection, &hf__pmix_notice__descriptor, &received, NULL);
    if (!notice)
        return hf_fail(MPI_ERR_OTHER, "not every rank started this program within %d s", HF_LOCAL_RANKS_LIMIT_S);
    if (notice->body_case == HF__PMIX_NOTICE__BODY_NOTE) {
        hf_map_put(&notes, key_of(notice->note->id, notice->note->from), notice);
        return MPI_SUCCESS;
    }
    int error =
        notice->body_case == HF__PMIX_NOTICE__BODY_LAYOUT
            ? MPI_SUCCESS
            : hf_fail(MPI_ERR_OTHER, "%s",
                      notice->body_case == HF__PMIX_NOTICE__BODY_REFUSAL ? notice->refusal : "a rank has failed");
    struct hf_map seen = {0};
    for (size_t i = 0; !error && i < notice->layout->n_runs; i++)
        if (!hf_map_add(&seen, notice->layout->runs[i]->node, &seen))
            *HF_APPEND(nodes, node_count) = notice->layout->runs[i]->node;
    hf_map_clear(&seen);
    hf_message_free(notice);
    return error;
}

static int connect_to_daemon(void)
{
    Hf__RankHello *hello = HF_MESSAGE(RankHello, rank_hello, .job = outer_job, .proc = outer_proc, .serves_pmix = true,
                                      .starts_sequel = true, .control_block_version = HF_CONTROL_BLOCK_VERSION);
    connection = hf_unix_connect(socket_path);
    if (connection < 0 || !hf_unix_send_message(connection, HF_REQUEST(RANK_HELLO, .rank_hello = hello), NULL, 0))
        return hf_fail(MPI_ERR_OTHER, "cannot reach the daemon at %s: %m", socket_path);
    return receive();
}

static int exchange(ProtobufCBinaryData own, Hf__Exchange **all)
{
    static uint64_t round;
    if (!round++)
        HF_TRY(connect_to_daemon());
    Hf__PmixNote *note = HF_MESSAGE(PmixNote, pmix_note, .n_to = node_count, .to = nodes, .id = round, .data = own);
    hf_unix_send_message(connection,
                         HF_MESSAGE(PmixRequest, pmix_request, .body_case = HF__PMIX_REQUEST__BODY_NOTE, .note = note),
                         NULL, 0);
    *all = HF_NEW_MESSAGE(Exchange, exchange, );
    for (size_t i = 0; i < node_count; i++) {
        Hf__PmixNotice *notice;
        while (!(notice = hf_map_remove(&notes, key_of(round, nodes[i]))))
            HF_TRY(receive());
        ProtobufCBinaryData part = notice->note->data;
        *HF_APPEND((*all)->parts, (*all)->n_parts) = (ProtobufCBinaryData){part.len, hf_duplicate(part.data, part.len)};
        hf_message_free(notice);
    }
    return MPI_SUCCESS;
}

static void close_client(HF_UNUSED const char *failure)
{
    if (connection >= 0)
        close(connection);
    hf_buffer_clear(&received);
}

void hf_sequel_is_offered(const Hf__Sequel *offer, const char *identity)
{
    sequel = hf_message_copy(offer);
    socket_path = hf_identity_parse(identity, &outer_job, &outer_proc);
}

const struct hf_launcher *hf_sequel_launcher(void)
{
    static const struct hf_launcher launcher = {open_client, describe_node, NULL, exchange, close_client};
    return sequel ? &launcher : NULL;
}
