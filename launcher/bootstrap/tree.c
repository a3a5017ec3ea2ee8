#include "launcher/bootstrap/tree.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base/installed.h"
#include "proto/base/list.h"
#include "proto/base/map.h"
#include "proto/loop/agent.h"
#include "proto/loop/stream.h"
#include "proto/wire/version.h"

#define NEWS(CASE, ...) HF_MESSAGE(TreeNews, tree_news, .body_case = HF__TREE_NEWS__BODY_##CASE, __VA_ARGS__)

enum { SHUTDOWN_LIMIT_MS = 1000, COMPLAINT_LIMIT = 4096 };

/* One child process, and the daemons (`targets`) that are reached through it. The child runs a daemon or a relay on the
 * host of targets[0]. */
struct branch {
    struct hf_list link;
    const Hf__TreeStart *start;
    Hf__Target **targets;
    size_t count;
    struct hf_agent agent; /* the child process; its pid is 0 once it is reaped */
    struct hf_stream *stream;
    struct hf_buffer greeting; /* text that the remote shell's start-up files print */
    uv_poll_t errors;
    uv_timer_t deadline;
    int start_problem;
    bool answered;
};

static const struct hf_tree_listener *listener;
static struct hf_list branches = HF_LIST_INIT(branches);
static struct hf_map branch_by_node;
static bool ending, let_go;

static void sprout(const Hf__TreeStart *start, Hf__Target **targets, size_t count);

/* Passes text that the child printed to the listener, and clears `text`. The text is split into pieces, because in a
 * relay it may become the first message to the parent, and hf_stream_skip_text limits a first message to 64 KiB. */
static void pass_text_on(const struct branch *branch, struct hf_buffer *text)
{
    for (size_t at = 0; at < text->size; at += COMPLAINT_LIMIT)
        listener->news(NEWS(SAID, .via = "", .node = branch->targets[0]->node,
                            .said = {HF_MIN(text->size - at, COMPLAINT_LIMIT), hf_buffer_data(text) + at}));
    hf_buffer_clear(text);
}

/* Collects what the remote shell prints at start-up, to pass it on in one piece, so that hosts' lines do not mix. */
static void on_greeting(void *owner, const uint8_t *text, size_t size)
{
    struct branch *branch = owner;
    hf_buffer_append(&branch->greeting, text, size);
    if (branch->greeting.size > COMPLAINT_LIMIT)
        pass_text_on(branch, &branch->greeting);
}

static void read_errors(struct branch *branch)
{
    struct hf_buffer text = {0};
    ssize_t got = -1;
    while (branch->agent.errors >= 0 && text.size < COMPLAINT_LIMIT &&
           (got = hf_unix_receive(branch->agent.errors, &text, NULL)) > 0)
        continue;
    if (!got) {
        uv_poll_stop(&branch->errors);
        close(branch->agent.errors);
        branch->agent.errors = -1;
    }
    pass_text_on(branch, &text);
}

static void on_errors(uv_poll_t *poll, HF_UNUSED int status, HF_UNUSED int events)
{
    read_errors(poll->data);
}

static void send_signal(const struct branch *branch, int number)
{
    if (branch->agent.pid)
        kill(branch->agent.pid, number);
}

static void close_branch(struct branch *branch)
{
    uv_timer_stop(&branch->deadline);
    if (branch->stream)
        hf_stream_close(branch->stream);
    branch->stream = NULL;
    if (!branch->answered)
        send_signal(branch, SIGTERM);
}

/* Closes the branch. If the relay on its first host never answered, its other hosts may still be fine, so their daemons
 * are started through new branches. */
static void give_up(struct branch *branch)
{
    close_branch(branch);
    if (!branch->answered && !ending)
        sprout(branch->start, branch->targets + 1, branch->count - 1);
}

static void fall_silent(struct branch *branch, const char *why, bool overdue)
{
    give_up(branch);
    pass_text_on(branch, &branch->greeting);
    read_errors(branch);
    for (size_t i = 0; i < (branch->answered ? branch->count : 1); i++) {
        uint32_t node = branch->targets[i]->node;
        if (hf_map_get(&branch_by_node, node) != branch)
            continue;
        hf_map_remove(&branch_by_node, node);
        listener->news(NEWS(SILENCE, .node = node, .via = i ? branch->targets[0]->name : "",
                            .silence = HF_MESSAGE(Silence, silence, .why = (char *)why, .overdue = overdue)));
    }
}

static void on_deadline(uv_timer_t *timer)
{
    struct branch *branch = timer->data;
    char *why = branch->start_problem ? hf_format("%s", strerror(branch->start_problem))
                                      : hf_format("it did not answer within %g s (see --start-timeout)",
                                                  (double)branch->start->answer_limit_ms / 1000);
    fall_silent(branch, why, !branch->start_problem);
    free(why);
}

static void on_stream_ended(void *owner, const char *problem)
{
    struct branch *branch = owner;
    fall_silent(branch,
                problem                     ? "something else writes to its standard output"
                : branch->targets[0]->local ? "it ended"
                                            : "the agent ended",
                false);
}

static void note_answer(struct branch *branch)
{
    pass_text_on(branch, &branch->greeting);
    branch->answered = true;
    uv_timer_stop(&branch->deadline);
}

static void on_reply(void *owner, const void *message)
{
    struct branch *branch = owner;
    note_answer(branch);
    listener->news(NEWS(REPLY, .via = "", .node = branch->targets[0]->node, .reply = (Hf__Reply *)message));
}

static void on_news(void *owner, const void *message)
{
    struct branch *branch = owner;
    Hf__TreeNews news = *(const Hf__TreeNews *)message;
    note_answer(branch);
    if (hf_map_get(&branch_by_node, news.node) != branch)
        return;
    if (news.body_case == HF__TREE_NEWS__BODY_SILENCE)
        hf_map_remove(&branch_by_node, news.node);
    if (!*news.via && news.node != branch->targets[0]->node)
        news.via = branch->targets[0]->name;
    listener->news(&news);
}

static void send_start(struct branch *branch)
{
    Hf__Setup setup = *branch->start->setup;
    Hf__TreeStart start = *branch->start;
    setup.name = branch->targets[0]->name;
    start.targets = branch->targets;
    start.n_targets = branch->count;
    if (branch->count == 1) {
        hf_stream_send(branch->stream, HF_REQUEST(SETUP, .setup = &setup));
        return;
    }
    branch->targets[0]->local = true;
    hf_stream_send(branch->stream, HF_TREE_ORDER(START, .start = &start));
    branch->targets[0]->local = false;
}

static void add_branch(const Hf__TreeStart *start, Hf__Target **targets, size_t count)
{
    static const struct hf_stream_handler daemon = {&hf__reply__descriptor, on_reply, on_stream_ended},
                                          relay = {&hf__tree_news__descriptor, on_news, on_stream_ended};
    struct branch *branch = hf_allocate(sizeof *branch);
    *branch = (struct branch){
        .start = start, .targets = targets, .count = count, .errors.data = branch, .deadline.data = branch};
    hf_list_append(&branches, &branch->link);
    for (size_t i = 0; i < count; i++)
        hf_map_put(&branch_by_node, targets[i]->node, branch);
    char *program = hf_program_beside(count == 1 ? "holdfastd" : "mpiexec");
    branch->start_problem = hf_agent_start(&branch->agent, targets[0]->local ? NULL : start->setup->agent,
                                           targets[0]->name, program, count == 1 ? "--private" : HF_RELAY_OPTION);
    free(program);
    uv_loop_t *loop = uv_default_loop();
    uv_update_time(loop);
    uv_timer_init(loop, &branch->deadline);
    if (branch->start_problem || !targets[0]->local)
        uv_timer_start(&branch->deadline, on_deadline, branch->start_problem ? 0 : start->answer_limit_ms, 0);
    if (branch->start_problem) {
        branch->agent.pid = 0;
        return;
    }
    branch->stream =
        hf_stream_open(loop, branch->agent.channel, branch->agent.channel, count == 1 ? &daemon : &relay, branch);
    hf_stream_skip_text(branch->stream, on_greeting);
    uv_poll_init(loop, &branch->errors, branch->agent.errors);
    uv_poll_start(&branch->errors, UV_READABLE, on_errors);
    send_start(branch);
}

/* Starts the daemons of `targets`. Each target on this host gets a child process of its own, and these targets must
 * come first. The remote ones are split into at most `fan_out` groups, with one child for each group. */
static void sprout(const Hf__TreeStart *start, Hf__Target **targets, size_t count)
{
    for (; count && targets[0]->local; count--)
        add_branch(start, targets++, 1);
    for (size_t groups = HF_MAX(start->fan_out, 1), size; count; groups--, targets += size, count -= size)
        add_branch(start, targets, size = (count + groups - 1) / groups);
}

/* Kills the children that have not exited in time: a frozen or cut-off daemon never gets the shutdown request. A remote
 * daemon that outlives its killed launch agent will find the other daemons gone, and exit. */
static void on_shutdown_overdue(HF_UNUSED uv_timer_t *timer)
{
    HF_LIST_EACH (branch, &branches, struct branch, link)
        send_signal(branch, SIGKILL);
    listener->ended();
}

static void end_if_all_gone(void)
{
    HF_LIST_EACH (branch, &branches, struct branch, link)
        if (branch->agent.pid)
            return;
    listener->ended();
}

static void end(void)
{
    static uv_timer_t deadline;
    if (ending)
        return;
    ending = true;
    HF_LIST_EACH (branch, &branches, struct branch, link) {
        if (branch->stream && branch->count == 1)
            hf_stream_send(branch->stream, HF_REQUEST(SHUTDOWN, .shutdown = HF_EMPTY));
        else if (branch->stream)
            hf_stream_send(branch->stream, HF_TREE_ORDER(END, .end = HF_EMPTY));
        if (!branch->answered)
            close_branch(branch);
    }
    uv_timer_init(uv_default_loop(), &deadline);
    uv_timer_start(&deadline, on_shutdown_overdue, SHUTDOWN_LIMIT_MS, 0);
    end_if_all_gone();
}

static void end_if_let_go(void)
{
    HF_LIST_EACH (branch, &branches, struct branch, link)
        if (branch->agent.pid && branch->targets[0]->local)
            return;
    if (let_go)
        end();
}

void hf_tree_let_go(void)
{
    let_go = true;
    HF_LIST_EACH (branch, &branches, struct branch, link)
        close_branch(branch);
    end_if_let_go();
}

static void reap(HF_UNUSED uv_signal_t *handle, HF_UNUSED int number)
{
    HF_LIST_EACH (branch, &branches, struct branch, link) {
        if (branch->agent.pid && waitpid(branch->agent.pid, NULL, WNOHANG)) {
            branch->agent.pid = 0;
            read_errors(branch);
        }
    }
    if (ending)
        end_if_all_gone();
    else if (let_go)
        end_if_let_go();
}

void hf_tree_listen(const struct hf_tree_listener *tree_listener)
{
    static uv_signal_t children;
    listener = tree_listener;
    uv_signal_init(uv_default_loop(), &children);
    uv_signal_start(&children, reap, SIGCHLD);
}

static void pass_on(struct branch *branch, const Hf__TreeOrder *order)
{
    if (!branch || !branch->stream)
        return;
    bool abandon = order->body_case == HF__TREE_ORDER__BODY_ABANDON;
    if (abandon && order->node == branch->targets[0]->node && (branch->count == 1 || !branch->answered))
        give_up(branch);
    else if (branch->count > 1)
        hf_stream_send(branch->stream, order);
    else if (order->body_case == HF__TREE_ORDER__BODY_REQUEST)
        hf_stream_send(branch->stream, order->request);
}

void hf_tree_send_here(uint32_t node, const Hf__Request *request, int fd)
{
    const struct branch *branch = hf_map_get(&branch_by_node, node);
    if (branch && branch->stream)
        hf_stream_send_fds(branch->stream, request, &fd, fd >= 0);
}

void hf_tree_obey(const Hf__TreeOrder *order)
{
    /* These copies are never freed, since the branches point into them. */
    static Hf__TreeStart **starts;
    static size_t start_count;
    if (order->body_case == HF__TREE_ORDER__BODY_END) {
        end();
    } else if (order->body_case == HF__TREE_ORDER__BODY_START && order->start->setup && !ending) {
        Hf__TreeStart *start = *HF_APPEND(starts, start_count) = hf_message_copy(order->start);
        sprout(start, start->targets, start->n_targets);
    } else if (order->node) {
        pass_on(hf_map_get(&branch_by_node, order->node), order);
    } else {
        HF_LIST_EACH (branch, &branches, struct branch, link)
            pass_on(branch, order);
    }
}
