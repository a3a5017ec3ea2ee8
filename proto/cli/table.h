/* Prints human-readable tables. Unprintable characters in cells are replaced, and colour is used only on a terminal. */
#pragma once

#include <stdio.h>

#include "proto/base/text.h"

enum hf_colour { HF_PLAIN, HF_BOLD = 1, HF_FAINT = 2, HF_RED = 31, HF_GREEN = 32, HF_YELLOW = 33 };

struct hf_table {
    struct hf_cell {
        char *text;
        enum hf_colour colour;
        bool to_right;
    } * cells;
    size_t cell_count, columns;
};

/* Creates a table. `headings` has the column headings, separated by spaces. The prefix '>' aligns a column to the
 * right, and the prefix '?' omits the column if all its cells are empty. */
struct hf_table hf_table_new(const char *headings);

/* Appends a cell. Cells fill each row from the left. */
void hf_table_add(struct hf_table *table, const char *format, ...) HF_PRINTF(2, 3);

/* Appends a cell with a state such as "up" or "lost", coloured by its meaning. */
void hf_table_add_state(struct hf_table *table, const char *state);

/* Appends a cell, and takes ownership of `text`. */
void hf_table_take(struct hf_table *table, char *text, enum hf_colour colour);

/* Sends what is printed from now on to `stream`, without colour, instead of to standard output. */
void hf_print_to(FILE *stream);

/* Prints the table, and frees its cells. */
void hf_table_print(struct hf_table *table);

void hf_table_free(struct hf_table *table);

/* Prints one line of text that is not part of a table. */
void hf_print_line(enum hf_colour colour, const char *format, ...) HF_PRINTF(2, 3);

/* Starts drawing a full screen. From now on, each printed line is cut to `columns` and erases the rest of its terminal
 * row, and any lines after the first `rows` are dropped. */
void hf_screen_begin(size_t rows, size_t columns);

bool hf_output_is_terminal(void);

/* A size as text, such as "512 B" or "3.4 MiB". */
struct hf_size {
    char text[24];
};

struct hf_size hf_size_of(uint64_t bytes);
