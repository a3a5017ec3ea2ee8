/* holdfast-symbols LOCATION...: prints a line for each location (proto/wire/location.h), with its function and source
 * line. If the function was inlined, the line goes on with its callers, separated by tabs.
 *
 * It is a program of its own so that no rank, daemon or command has to load libdw, or to trust it with a user's file.
 */
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base/map.h"
#include "proto/wire/location.h"

enum { LONGEST_NAME = 160, TIME_LIMIT_S = 60 };

char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status); // NOLINT

static bool has_build_id(Dwfl_Module *module, const char *wanted)
{
    const unsigned char *id = NULL;
    char text[HF_LOCATION_BYTES] = "";
    int length = dwfl_module_build_id(module, &id, &(GElf_Addr){0});
    for (int i = 0; i < length && 2 * i + 2 < HF_LOCATION_BYTES; i++)
        sprintf(text + 2 * i, "%02x", id[i]);
    return !strcmp(text, wanted);
}

/* Returns NULL if the file is missing here, or has been rebuilt since the process loaded it. */
static Dwfl_Module *module_of(const char *path, const char *build_id)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    static struct hf_map modules;
    Dwfl_Module *module = hf_map_get(&modules, hf_hash_text(0, path));
    struct stat status;
    if (!module && !stat(path, &status) && S_ISREG(status.st_mode)) {
        Dwfl *session = dwfl_begin(&callbacks);
        if ((module = dwfl_report_elf(session, path, path, -1, 0, true)))
            hf_map_put(&modules, hf_hash_text(0, path), module);
        dwfl_report_end(session, NULL, NULL);
    }
    return module && has_build_id(module, build_id) ? module : NULL;
}

static void print_text(char *text)
{
    hf_make_printable(text);
    fputs(text, stdout);
    free(text);
}

static void print_name(const char *name)
{
    char *plain = !strncmp(name, "_Z", 2) ? __cxa_demangle(name, NULL, NULL, &(int){0}) : NULL;
    name = plain ? plain : name;
    print_text(hf_format("%.*s", (int)HF_MIN(strcspn(name, "@"), LONGEST_NAME), name));
    free(plain);
}

/* Only a C++ function's linkage name says more than its plain one: it has the class and the parameters. */
static const char *name_of(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    const char *linked = dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    const char *name = linked && !strncmp(linked, "_Z", 2) ? linked : dwarf_diename(function);
    return name ? name : "??";
}

static Dwarf_Word number_in(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(entry, name, &(Dwarf_Attribute){0}), &number);
    return number;
}

/* Returns false if the module has no debugging data for the address. */
static bool print_source(Dwfl_Module *module, Dwarf_Addr address)
{
    int line = 0, printed = 0;
    Dwarf_Addr bias;
    Dwarf_Files *files;
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias), *innermost = NULL, *scopes = NULL;
    const char *file = dwfl_lineinfo(dwfl_module_getsrc(module, address), NULL, &line, NULL, NULL, NULL);
    if (!unit || !file || dwarf_getsrcfiles(unit, &files, NULL) ||
        dwarf_getscopes(unit, address - bias, &innermost) < 1)
        return false;
    /* The scopes of an address lead to where an inlined function was written, and those of an entry to its caller. */
    int count = dwarf_getscopes_die(innermost, &scopes);
    for (int i = 0; i < count; i++) {
        int tag = dwarf_tag(&scopes[i]);
        if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
            continue;
        fputs(printed++ ? "\t" : "", stdout);
        print_name(name_of(&scopes[i]));
        print_text(hf_format(" at %s:%d", file ? basename(file) : "??", line));
        if (tag == DW_TAG_subprogram)
            break;
        file = dwarf_filesrc(files, number_in(&scopes[i], DW_AT_call_file), NULL, NULL);
        line = (int)number_in(&scopes[i], DW_AT_call_line);
    }
    free(innermost);
    free(scopes);
    return printed;
}

static void print_location(char *location)
{
    uint64_t offset = strtoull(strsep(&location, ":"), NULL, 16);
    const char *build_id = location ? strsep(&location, ":") : "", *path = location ? location : "";
    Dwfl_Module *module = module_of(path, build_id);
    if (module && print_source(module, offset))
        return;
    GElf_Sym symbol;
    GElf_Off into;
    const char *name = module ? dwfl_module_addrinfo(module, offset, &into, &symbol, NULL, NULL, NULL) : NULL;
    print_name(name && into < symbol.st_size ? name : "??");
    print_text(hf_format(" in %s+0x%" PRIx64, *path ? basename(path) : "??", offset));
}

int main(int argc, char **argv)
{
    alarm(TIME_LIMIT_S);
    for (int i = 1; i < argc; i++) {
        print_location(argv[i]);
        putchar('\n');
        fflush(stdout);
    }
    _exit(0);
}
