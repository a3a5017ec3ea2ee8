#include "proto/cli/symbols.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base/installed.h"
#include "proto/wire/location.h"

/* As many locations as surely fit in a command line. */
enum { BATCH = 2000 };

void hf_symbols_want(struct hf_symbols *symbols, const char *location)
{
    /* A location that cannot be looked up stands for itself. */
    if (!hf_map_add(&symbols->texts, hf_hash_text(0, location), (char *)location) &&
        strlen(location) < HF_LOCATION_BYTES)
        *HF_APPEND(symbols->wanted, symbols->wanted_count) = location;
}

/* The program gets no environment, since DEBUGINFOD_URLS would make it wait for servers. */
static void look_up(struct hf_symbols *symbols, const char **locations, size_t count)
{
    char *argv[BATCH + 2] = {hf_program_beside(HF_SYMBOLS_PROGRAM)}, *line = NULL;
    posix_spawn_file_actions_t actions;
    int ends[2];
    pid_t child;
    if (pipe2(ends, O_CLOEXEC))
        return;
    memcpy(argv + 1, locations, count * sizeof *locations);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    bool runs = !posix_spawn(&child, argv[0], &actions, NULL, argv, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    FILE *answers = fdopen(ends[0], "r");
    for (size_t i = 0, room = 0; i < count && getline(&line, &room, answers) > 0; i++)
        hf_map_put(&symbols->texts, hf_hash_text(0, locations[i]), hf_format("%.*s", (int)strcspn(line, "\n"), line));
    fclose(answers);
    if (runs)
        waitpid(child, NULL, 0);
    free(line);
    free(argv[0]);
}

void hf_symbols_look_up(struct hf_symbols *symbols)
{
    for (size_t done = 0; done < symbols->wanted_count; done += BATCH)
        look_up(symbols, symbols->wanted + done, HF_MIN(BATCH, symbols->wanted_count - done));
    symbols->wanted_count = 0;
}

const char *hf_symbols_text(const struct hf_symbols *symbols, const char *location)
{
    return hf_map_get(&symbols->texts, hf_hash_text(0, location));
}
