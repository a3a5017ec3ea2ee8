/* Version 1 of the PMI wire protocol, which MPICH's Hydra and srun --mpi=pmi2 serve: a line of name=value fields for
 * each request, and one for its reply. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "libmpi/base/error.h"
#include "libmpi/client/launcher.h"
#include "proto/base/map.h"
#include "proto/wire/message.h"

/* Data is sent CHUNK_BYTES at a time, so that a request, with its chunk in hexadecimal, fits in a PMI server's
 * 1,024-byte line. */
enum { LINE_BYTES = 4096, CHUNK_BYTES = 256 };

static int server = -1;
static char reply[LINE_BYTES], *job_name;
static uint32_t own_rank, job_size, *node_of_rank, *firsts;
static size_t first_count;

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    char *end;
    long number = text ? strtol(text, &end, 10) : -1;
    return text && *text && !*end && number <= INT_MAX ? number : -1;
}

/* Returns the value of a field in the last reply, or "" if it is missing. `name` has the form " rc=". The value is not
 * null-terminated, but ends at a space or newline. */
static const char *field(const char *name)
{
    const char *found = strstr(reply, name);
    return found ? found + strlen(name) : "";
}

static int read_reply(void)
{
    uint64_t deadline_ms = hf_now_ms() + HF_LOCAL_RANKS_LIMIT_S * 1000;
    for (size_t size = 0; !size || reply[size - 1] != '\n'; reply[size] = '\0') {
        uint64_t now_ms = hf_now_ms();
        if (now_ms >= deadline_ms)
            return hf_fail(MPI_ERR_OTHER, "not every rank reached MPI_Init within %d s", HF_LOCAL_RANKS_LIMIT_S);
        poll(&(struct pollfd){server, POLLIN, 0}, 1, (int)(deadline_ms - now_ms));
        ssize_t got = recv(server, reply + size, sizeof reply - 1 - size, MSG_DONTWAIT);
        if (!got || (got < 0 && errno != EINTR && errno != EAGAIN))
            return hf_fail(MPI_ERR_OTHER, "the launcher's PMI server hung up; start the job with Holdfast's mpiexec");
        size += got > 0 ? (size_t)got : 0;
    }
    return MPI_SUCCESS;
}

__attribute__((format(printf, 1, 2))) static int ask(const char *format, ...)
{
    char request[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(request, sizeof request, format, arguments);
    va_end(arguments);
    ssize_t sent;
    while ((sent = send(server, request, strlen(request), MSG_NOSIGNAL)) < 0 && errno == EINTR)
        continue;
    if (sent < 0)
        return hf_fail(MPI_ERR_OTHER, "cannot write to PMI_FD: %m; start the job with Holdfast's mpiexec");
    HF_TRY(read_reply());
    if (strtol(field(" rc="), NULL, 10))
        return hf_fail(MPI_ERR_OTHER, "the launcher refused '%.*s'; start the job with Holdfast's mpiexec",
                       (int)HF_MIN(strlen(request) - 1, 100), request);
    return MPI_SUCCESS;
}

/* Repeats the entries of `node_of_rank` in [first, *end) until there are `times` copies, or every rank has an entry.
 * Advances `*end` past the copies. */
static void repeat(uint32_t first, uint32_t *end, uint64_t times)
{
    for (uint64_t length = *end - first; *end < job_size && *end < first + length * times; ++*end)
        node_of_rank[*end] = node_of_rank[*end - length];
}

/* Parses a comma-separated list from the value of PMI_process_mapping into `node_of_rank`. (0,4,2) means four nodes
 * from node 0 on, with two ranks each, and [...]x3 repeats a list three times. Returns the text after the list, or NULL
 * if it is malformed. */
static const char *read_blocks(const char *at, uint32_t *end)
{
    for (;; at++) {
        uint32_t start = *end;
        unsigned first, nodes, each;
        int length = 0;
        if (*at == '[' && (at = read_blocks(at + 1, end)) && *at == ']')
            at++;
        else if (at && sscanf(at, "(%9u,%9u,%9u)%n", &first, &nodes, &each, &length) == 3 && length)
            at += length;
        else
            return NULL;
        for (uint64_t i = 0; length && i < (uint64_t)nodes * each && *end < job_size; i++)
            node_of_rank[(*end)++] = first + (uint32_t)(i / each);
        if (*at == 'x')
            repeat(start, end, (uint32_t)strtoul(at + 1, (char **)&at, 10));
        if (*at != ',')
            return at;
    }
}

static int read_mapping(const char *mapping)
{
    static const char opening[] = "(vector,";
    uint32_t end = 0;
    node_of_rank = hf_allocate(job_size * sizeof *node_of_rank);
    if (strncmp(mapping, opening, strlen(opening)) || !read_blocks(mapping + strlen(opening), &end) || !end)
        return hf_fail(MPI_ERR_OTHER, "the launcher does not say where its ranks are; use Holdfast's mpiexec");
    repeat(0, &end, job_size);
    return MPI_SUCCESS;
}

static int open_client(struct hf_launched_process *process)
{
    long rank = number_in("PMI_RANK"), size = number_in("PMI_SIZE");
    if (number_in("PMI_FD") < 0 || rank < 0 || rank >= size)
        return hf_fail(MPI_ERR_OTHER, "a PMI launcher started this process without PMI_FD, PMI_RANK and PMI_SIZE; "
                                      "leave out its -pmi-port, or start the job with Holdfast's mpiexec");
    server = (int)number_in("PMI_FD");
    own_rank = (uint32_t)rank;
    job_size = (uint32_t)size;
    HF_TRY(ask("cmd=init pmi_version=1 pmi_subversion=1\n"));
    HF_TRY(ask("cmd=get_my_kvsname\n"));
    job_name = hf_format("%.*s", (int)strcspn(field(" kvsname="), " \n"), field(" kvsname="));
    HF_TRY(ask("cmd=get_appnum\n"));
    long app_number = strtol(field(" appnum="), NULL, 10);
    *process = (struct hf_launched_process){own_rank, (uint32_t)HF_MAX(app_number, 0), .is_first = true};
    HF_TRY(ask("cmd=get kvsname=%s key=PMI_process_mapping\n", job_name));
    HF_TRY(read_mapping(field(" value=")));
    for (uint32_t other = 0; other < job_size; other++) {
        bool is_neighbour = node_of_rank[other] == node_of_rank[own_rank];
        process->is_first &= !is_neighbour || other >= own_rank;
        process->has_other_nodes |= !is_neighbour;
    }
    process->node_key = hf_hash_text(0, job_name) + node_of_rank[own_rank];
    return MPI_SUCCESS;
}

static int describe_node(Hf__NodeLayout **made)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    Hf__NodeLayout *node_layout = *made =
        hf_duplicate(HF_MESSAGE(NodeLayout, node_layout, .job_size = job_size, .node_name = hf_format("%s", name)),
                     sizeof *node_layout);
    struct hf_map nodes = {0};
    for (uint32_t rank = 0; rank < job_size; rank++) {
        if (!hf_map_get(&nodes, node_of_rank[rank])) {
            *HF_APPEND(firsts, first_count) = rank;
            hf_map_put(&nodes, node_of_rank[rank], &nodes);
        }
        if (node_of_rank[rank] == node_of_rank[own_rank])
            *HF_APPEND(node_layout->ranks, node_layout->n_ranks) = rank;
    }
    hf_map_clear(&nodes);
    node_layout->node_count = (uint32_t)first_count;
    return MPI_SUCCESS;
}

static int attend(void)
{
    return ask("cmd=barrier_in\n");
}

/* Publishes this node's data for an allgather (`part`) in chunks; a short chunk marks the end. PMI forbids empty
 * values, so each value starts with an x. */
static int put_part(unsigned round, ProtobufCBinaryData part)
{
    for (size_t at = 0; at <= part.len; at += CHUNK_BYTES) {
        char digits[2 * CHUNK_BYTES + 1] = "";
        for (size_t i = 0; i < CHUNK_BYTES && at + i < part.len; i++)
            sprintf(digits + 2 * i, "%02x", part.data[at + i]);
        HF_TRY(ask("cmd=put kvsname=%s key=holdfast-%u-%u-%zu value=x%s\n", job_name, round, own_rank, at, digits));
    }
    return MPI_SUCCESS;
}

static int get_part(unsigned round, uint32_t rank, ProtobufCBinaryData *part)
{
    *part = (ProtobufCBinaryData){0};
    for (size_t at = 0; at == part->len; at += CHUNK_BYTES) {
        HF_TRY(ask("cmd=get kvsname=%s key=holdfast-%u-%u-%zu\n", job_name, round, rank, at));
        const char *digits = field(" value=x");
        for (size_t left = strspn(digits, "0123456789abcdef") / 2; left; left--, digits += 2)
            *HF_APPEND(part->data, part->len) = (uint8_t)strtoul((char[]){digits[0], digits[1], 0}, NULL, 16);
    }
    return MPI_SUCCESS;
}

static int exchange(ProtobufCBinaryData own, Hf__Exchange **all)
{
    static unsigned round;
    *all = hf_duplicate(HF_MESSAGE(Exchange, exchange, ), sizeof **all);
    HF_TRY(put_part(++round, own));
    HF_TRY(attend());
    for (size_t i = 0; i < first_count; i++)
        HF_TRY(get_part(round, firsts[i], HF_APPEND((*all)->parts, (*all)->n_parts)));
    return MPI_SUCCESS;
}

static void close_client(const char *failure)
{
    static const char abort_request[] = "cmd=abort exitcode=1\n";
    if (job_name && failure)
        send(server, abort_request, sizeof abort_request - 1, MSG_NOSIGNAL);
    else if (job_name && ask("cmd=finalize\n"))
        hf_error_forget();
    free(job_name);
    free(node_of_rank);
    free(firsts);
    job_name = NULL;
    node_of_rank = firsts = NULL;
    first_count = 0;
}

const struct hf_launcher *hf_pmi_launcher(void)
{
    static const struct hf_launcher launcher = {open_client, describe_node, attend, exchange, close_client};
    /* Our own mpiexec sets PMI_RANK too, but serves no PMI. */
    bool has_rank = getenv("PMI_RANK") && (getenv("PMI_FD") || !getenv("HOLDFAST_RANK"));
    return (has_rank && number_in("PMI_SIZE") > 1) || (getenv("PMI_PORT") && getenv("PMI_ID")) ? &launcher : NULL;
}
