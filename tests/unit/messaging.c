/* The structures under messaging, each against a naive model: the map, the matching queues and the ring. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "libmpi/message/match.h"
#include "libmpi/transport/shm/ring.h"
#include "tests/support/unit.h"

enum { SEEDS = 8, STEPS = 20000 };

static int below(int limit)
{
    return (int)(random() % limit);
}

START_TEST(a_map_agrees_with_an_array)
{
    enum { KEYS = 300 };
    static char values[STEPS];
    void *model[KEYS] = {0};
    struct hf_map map = {0};
    srandom((unsigned)_i);
    for (int step = 0; step < STEPS; step++) {
        int at = below(KEYS);
        uint64_t key = (uint64_t)at << _i * 7;
        if (hf_map_get(&map, key) != model[at])
            ck_abort_msg("a wrong value at step %d", step);
        if (below(2)) {
            hf_map_put(&map, key, model[at] = &values[step]);
        } else {
            if (hf_map_remove(&map, key) != model[at])
                ck_abort_msg("a wrong removal at step %d", step);
            model[at] = NULL;
        }
    }
    size_t expected = 0, visited = 0;
    for (int at = 0; at < KEYS; at++)
        expected += model[at] != NULL;
    HF_MAP_EACH (value, &map, char)
        visited++;
    ck_assert(visited == expected && map.count == expected);
    hf_map_clear(&map);
    ck_assert_ptr_null(hf_map_get(&map, 0));
}
END_TEST

enum { QUEUE_LIMIT = 200 };

struct modelled_queue {
    struct hf_match_queue queue;
    struct hf_match_entry *entries[QUEUE_LIMIT];
    int count;
};

static void remove_at(struct modelled_queue *model, int at)
{
    hf_match_remove(&model->queue, model->entries[at]);
    free(model->entries[at]);
    for (model->count--; at < model->count; at++)
        model->entries[at] = model->entries[at + 1];
}

static struct hf_match_entry random_envelope(int variety, bool wildcards)
{
    return (struct hf_match_entry){.source = wildcards && !below(5) ? MPI_ANY_SOURCE : below(variety),
                                   .tag = wildcards && !below(5) ? MPI_ANY_TAG : below(variety)};
}

static bool accepts(const struct hf_match_entry *receive, const struct hf_match_entry *message)
{
    return (receive->source == MPI_ANY_SOURCE || receive->source == message->source) &&
           (receive->tag == MPI_ANY_TAG || receive->tag == message->tag);
}

/* Returns where the oldest match is, or the count. */
static int compare_searches(struct modelled_queue *model, int variety, bool of_receives)
{
    struct hf_match_entry asked = random_envelope(variety, !of_receives);
    int at = 0;
    while (at < model->count &&
           !(of_receives ? accepts(model->entries[at], &asked) : accepts(&asked, model->entries[at])))
        at++;
    struct hf_match_entry *found =
        (of_receives ? hf_match_receive : hf_match_message)(&model->queue, asked.source, asked.tag);
    if (found != (at < model->count ? model->entries[at] : NULL))
        ck_abort_msg("source %d and tag %d did not find entry %d", asked.source, asked.tag, at);
    return at;
}

START_TEST(a_queue_matches_as_a_linear_search_does)
{
    struct modelled_queue model = {0};
    bool of_receives = _i % 2;
    int variety = 2 + _i;
    hf_match_init(&model.queue);
    srandom((unsigned)_i);
    for (int step = 0; step < STEPS; step++) {
        /* The queue fills and empties by turns. */
        if (model.count < QUEUE_LIMIT && below(10) < (step / 1000 % 2 ? 2 : 6)) {
            struct hf_match_entry entry = random_envelope(variety, of_receives);
            hf_match_add(&model.queue, model.entries[model.count++] = hf_duplicate(&entry, sizeof entry));
        } else if (model.count && !below(8)) {
            remove_at(&model, below(model.count));
        } else {
            int at = compare_searches(&model, variety, of_receives);
            if (at < model.count && below(4))
                remove_at(&model, at);
        }
    }
    while (model.count)
        remove_at(&model, 0);
    ck_assert_uint_eq(model.queue.first_by_key.count, 0);
    hf_map_clear(&model.queue.first_by_key);
}
END_TEST

enum { CELLS = 64, LARGEST_PIECE = (CELLS / 2 - 1) * HF_CELL_BYTES, PIECES = 3000 };

static struct hf_ring empty_ring(uint32_t position)
{
    static struct hf_ring_header header;
    static struct hf_cell cells[CELLS];
    memset(cells, 0, sizeof cells);
    header.consumed = position;
    return (struct hf_ring){
        .header = &header, .cells = cells, .capacity = CELLS, .position = position, .limit = position + CELLS};
}

static uint32_t size_of_piece(int number)
{
    return (uint32_t)number * 7919 % (number % 3 ? 40 : LARGEST_PIECE + 1);
}

/* The data is what would pass for each cell's marker one lap later. */
static char byte_of_piece(uint32_t position, uint32_t offset)
{
    return (char)(hf_ring_marker(position + 1 + offset / HF_CELL_BYTES + CELLS) >> offset % 4 * 8);
}

static bool write_piece(struct hf_ring *ring, int number)
{
    uint32_t size = size_of_piece(number);
    struct hf_cell *cell = hf_ring_reserve(ring, hf_ring_cells_for(size));
    if (!cell)
        return false;
    cell->frame.tag = number;
    for (uint32_t i = 0; i < size; i++)
        hf_cell_data(cell, size)[i] = byte_of_piece(ring->position, i);
    hf_ring_publish(ring, size, hf_ring_cells_for(size));
    return true;
}

static bool read_piece(struct hf_ring *ring, int number)
{
    struct hf_cell *cell;
    while ((cell = hf_ring_peek(ring)) && cell->size == HF_CELL_SKIP)
        hf_ring_consume(ring, hf_ring_cells_to_end(ring));
    if (!cell)
        return false;
    bool whole = cell->frame.tag == number && cell->size == size_of_piece(number);
    for (uint32_t i = 0; whole && i < cell->size; i++)
        whole = hf_cell_data(cell, cell->size)[i] == byte_of_piece(ring->position, i);
    if (!whole)
        ck_abort_msg("piece %d is damaged", number);
    hf_ring_consume(ring, hf_ring_cells_for(cell->size));
    return true;
}

START_TEST(a_ring_shows_what_was_published_and_nothing_else)
{
    /* Positions wrap during the run, in their top bit or altogether. */
    struct hf_ring writer = empty_ring(_i % 2 ? UINT32_MAX - 1000 : INT32_MAX - 1000), reader = writer;
    srandom((unsigned)_i);
    for (int written = 0, read = 0; read < PIECES;) {
        bool empty = written == read;
        if (below(SEEDS + 1) <= _i) {
            if (write_piece(&writer, written))
                written++;
            else if (empty)
                ck_abort_msg("an empty ring refused piece %d", written);
        } else if (read_piece(&reader, read) == empty) {
            ck_abort_msg("piece %d showed wrongly, with %d written", read, written);
        } else {
            read += !empty;
        }
    }
}
END_TEST

static void *write_all(void *ring)
{
    for (int number = 0; number < PIECES / 10; number++)
        while (!write_piece(ring, number))
            sched_yield();
    return NULL;
}

START_TEST(a_ring_carries_pieces_between_threads)
{
    struct hf_ring writer = empty_ring(0), reader = writer;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, write_all, &writer), 0);
    for (int number = 0; number < PIECES / 10; number++)
        while (!read_piece(&reader, number))
            sched_yield();
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    ck_assert_ptr_null(hf_ring_peek(&reader));
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("structures");
    tcase_add_loop_test(cases, a_map_agrees_with_an_array, 0, SEEDS);
    tcase_add_loop_test(cases, a_queue_matches_as_a_linear_search_does, 0, SEEDS);
    tcase_add_loop_test(cases, a_ring_shows_what_was_published_and_nothing_else, 0, SEEDS);
    tcase_add_test(cases, a_ring_carries_pieces_between_threads);
    return run_cases("messaging", cases);
}
