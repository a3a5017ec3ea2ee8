#include "proto/cli/table.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

enum { GAP = 2 };

static FILE *chosen_stream;
static bool on_screen;
static size_t rows_left = SIZE_MAX, screen_columns = SIZE_MAX, column_reached;

bool hf_output_is_terminal(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(terminal && !strcmp(terminal, "dumb"));
}

static bool uses_colour(void)
{
    static int answer = -1;
    const char *unwanted = getenv("NO_COLOR");
    if (answer < 0)
        answer = hf_output_is_terminal() && !(unwanted && *unwanted);
    return answer && !chosen_stream;
}

void hf_print_to(FILE *stream)
{
    chosen_stream = stream;
}

static FILE *output(void)
{
    return chosen_stream ? chosen_stream : stdout;
}

void hf_screen_begin(size_t rows, size_t columns)
{
    on_screen = true;
    rows_left = rows;
    screen_columns = columns;
}

/* Returns how many bytes of `text` fit in `*width` columns, and sets `*width` to the columns that they take. */
static size_t measure(const char *text, size_t *width)
{
    size_t bytes = 0, taken = 0;
    while (text[bytes]) {
        uint32_t character;
        size_t length = hf_utf8_decode(text + bytes, &character);
        int columns = wcwidth((wchar_t)character);
        size_t needed = columns < 0 ? 1 : (size_t)columns;
        if (taken + needed > *width)
            break;
        taken += needed;
        bytes += HF_MAX(length, 1);
    }
    *width = taken;
    return bytes;
}

static size_t width_of(const char *text)
{
    size_t width = SIZE_MAX;
    measure(text, &width);
    return width;
}

static void put_at(size_t column, const char *text, enum hf_colour colour)
{
    if (!rows_left || !*text || column >= screen_columns)
        return;
    size_t width = screen_columns - column, bytes = measure(text, &width);
    fprintf(output(), "%*s", (int)(column - column_reached), "");
    if (colour && uses_colour())
        fprintf(output(), "\033[%dm%.*s\033[0m", colour, (int)bytes, text);
    else
        fwrite(text, 1, bytes, output());
    column_reached = column + width;
}

static void end_line(void)
{
    if (rows_left)
        fputs(on_screen ? "\033[K\n" : "\n", output());
    rows_left -= on_screen && rows_left;
    column_reached = 0;
}

static char *format_printable(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    hf_make_printable(text);
    return text;
}

void hf_print_line(enum hf_colour colour, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_printable(format, arguments);
    va_end(arguments);
    put_at(0, text, colour);
    end_line();
    free(text);
}

void hf_table_take(struct hf_table *table, char *text, enum hf_colour colour)
{
    hf_make_printable(text);
    *HF_APPEND(table->cells, table->cell_count) = (struct hf_cell){.text = text, .colour = colour};
}

void hf_table_add(struct hf_table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    hf_table_take(table, format_printable(format, arguments), HF_PLAIN);
    va_end(arguments);
}

static bool is_one_of(const char *word, const char *const *words)
{
    while (*words && strcmp(*words, word))
        words++;
    return *words;
}

void hf_table_add_state(struct hf_table *table, const char *state)
{
    static const char *const good[] = {"up", "running", "whole", "open", "complete", "verified", NULL};
    static const char *const bad[] = {"down", "lost", "failed", "revoked", "unknown", "damaged", NULL};
    static const char *const over[] = {"finished", "finalized", "exited", NULL};
    hf_table_take(table, hf_format("%s", state),
                  is_one_of(state, good)   ? HF_GREEN
                  : is_one_of(state, bad)  ? HF_RED
                  : is_one_of(state, over) ? HF_FAINT
                                           : HF_YELLOW);
}

struct hf_table hf_table_new(const char *headings)
{
    struct hf_table table = {0};
    for (size_t length; *headings; headings += length + (headings[length] == ' '), table.columns++) {
        bool to_right = *headings == '>';
        headings += to_right;
        length = strcspn(headings, " ");
        hf_table_take(&table, hf_format("%.*s", (int)length, headings), HF_BOLD);
        table.cells[table.columns].to_right = to_right;
    }
    return table;
}

/* Returns the column's width. A column whose heading starts with '?' is optional: if all its cells are empty, it gets
 * width 0 and no heading, and otherwise only the '?' is removed. */
static size_t lay_out_column(struct hf_table *table, size_t column)
{
    char *heading = table->cells[column].text;
    size_t width = 0;
    for (size_t i = table->columns + column; i < table->cell_count; i += table->columns) {
        size_t needed = width_of(table->cells[i].text);
        width = HF_MAX(width, needed);
    }
    if (*heading == '?')
        memmove(heading, width ? heading + 1 : "", width ? strlen(heading) : 1);
    return HF_MAX(width, strlen(heading));
}

void hf_table_print(struct hf_table *table)
{
    size_t *widths = hf_reallocate(NULL, table->columns, sizeof *widths), start = 0;
    for (size_t column = 0; column < table->columns; column++)
        widths[column] = lay_out_column(table, column);
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % table->columns;
        struct hf_cell *cell = &table->cells[i];
        size_t indent = table->cells[column].to_right ? widths[column] - width_of(cell->text) : 0;
        put_at(start + indent, cell->text, cell->colour);
        start += widths[column] ? widths[column] + GAP : 0;
        if (column + 1 == table->columns) {
            end_line();
            start = 0;
        }
    }
    free(widths);
    hf_table_free(table);
}

void hf_table_free(struct hf_table *table)
{
    for (size_t i = 0; i < table->cell_count; i++)
        free(table->cells[i].text);
    free(table->cells);
}

struct hf_size hf_size_of(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    struct hf_size size;
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= HF_KIB && unit + 1 < HF_COUNT_OF(units); unit++)
        value /= HF_KIB;
    snprintf(size.text, sizeof size.text, "%.*f %s", unit && value < 10, value, units[unit]);
    return size;
}
