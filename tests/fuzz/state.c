/* What a standing daemon reads from disk: its key file and its state file. An input that begins as they do is the whole
 * file. Any other is the state, and gets the first line that it needs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/daemon.h"
#include "daemon/cluster/nodes.h"
#include "daemon/cluster/state.h"
#include "proto/base/text.h"
#include "proto/layout/key.h"
#include "tests/fuzz/mutator.h"
#include "tests/fuzz/sandbox.h"

static bool is_whole_file(const uint8_t *bytes, size_t size)
{
    return memmem(bytes, HF_MIN(size, 16), "holdfast", strlen("holdfast"));
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
    if (is_whole_file(bytes, size) || seed % 4 == 0)
        return LLVMFuzzerMutate(bytes, size, room);
    return fuzz_mutate(&hf__saved_state__descriptor, NULL, bytes, size, room, seed);
}

static struct fuzz_input with_first_line(struct fuzz_input state)
{
    uint64_t sum = 0xcbf29ce484222325u;
    for (size_t i = 0; i < state.size; i++)
        sum = (sum ^ state.bytes[i]) * 0x100000001b3u;
    struct hf_buffer file = {0};
    hf_buffer_print(&file, "holdfast-state 1 %016" PRIx64 "\n", sum);
    hf_buffer_append(&file, state.bytes, state.size);
    return (struct fuzz_input){hf_buffer_data(&file), file.size};
}

static void read_key(struct fuzz_input file)
{
    uint8_t key[HF_KEY_BYTES];
    if (hf_key_file_read("cluster", key))
        return;
    struct hf_buffer digits = {0};
    for (size_t i = 0; i < sizeof key; i++)
        hf_buffer_print(&digits, "%02x", key[i]);
    assert(strcasestr(hf_format("%.*s", (int)file.size, (const char *)file.bytes), hf_buffer_to_text(&digits)));
}

void fuzz_run(struct fuzz_input input)
{
    bool whole = is_whole_file(input.bytes, input.size);
    fuzz_write_file("cluster", whole ? input : with_first_line(input));
    if (whole)
        read_key(input);
    Hf__LastView *last;
    hf_daemon.self = hf_message_copy(HF_MESSAGE(Member, member, .id = 1, .name = "a"));
    bool opened = !hf_state_open(".", &last);
    if (whole)
        return;
    Hf__SavedState *saved =
        hf_message_decode(&hf__saved_state__descriptor, (ProtobufCBinaryData){input.size, (uint8_t *)input.bytes});
    assert(opened == (saved && saved->last && saved->table));
    bool forgets = false;
    for (size_t i = 0; opened && i < saved->table->n_nodes; i++)
        forgets |= saved->table->nodes[i]->forgotten;
    for (size_t i = 0; opened && !forgets && i < saved->table->n_nodes; i++)
        assert(!saved->table->nodes[i]->member || hf_nodes_find(saved->table->nodes[i]->member->name));
    for (size_t i = 0; i < hf_nodes_count(); i++)
        assert(hf_nodes_find(hf_nodes_at(i)->member->name) == hf_nodes_at(i));
    assert(hf_nodes_export()->n_nodes >= hf_nodes_count());
}
