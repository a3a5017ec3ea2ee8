#include "daemon/net/complaints.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/daemon.h"

enum { PERIOD_MS = 60 * 1000, LINES_PER_PERIOD = 32 };

static char *lines[LINES_PER_PERIOD];
static size_t line_count;
static uint64_t period_start_ms;

void hf_complain(const struct hf_link *link, const char *offence)
{
    if (hf_now_ms() - period_start_ms >= PERIOD_MS) {
        period_start_ms = hf_now_ms();
        while (line_count)
            free(lines[--line_count]);
    }
    char *line =
        hf_format("dropped a connection %s %s, which %s", link->dialled ? "to" : "from", link->address, offence);
    bool wanted = line_count < LINES_PER_PERIOD;
    for (size_t i = 0; i < line_count; i++)
        wanted &= strcmp(lines[i], line) != 0;
    if (!wanted) {
        free(line);
        return;
    }
    lines[line_count++] = line;
    hf_log("%s%s", line, line_count == LINES_PER_PERIOD ? "; no more of these are logged this minute" : "");
}
