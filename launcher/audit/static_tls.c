#include "launcher/audit/static_tls.h"

#include "launcher/audit/process.h"
#include "launcher/audit/symbols.h"

/* The start of the environment entry that sets glibc's reserve of static TLS. "holdfast=1" is a dummy tunable, which
 * glibc ignores. It lets the re-executed process tell this entry from one that the user set. */
#define RESERVE "GLIBC_TUNABLES=holdfast=1:glibc.rtld.optional_static_tls="

/* If the libraries loaded at start-up need more than SPARE_BYTES of static TLS in all, the program is re-executed with
 * a larger reserve, so that enough is left for dlopen. DEFAULT_RESERVE is glibc's default for optional_static_tls. */
enum { SPARE_BYTES = 512, DEFAULT_RESERVE = 512 };

static const struct link_map *program;
static size_t needed, reserved, variable_count;

void hf_static_tls_start(void)
{
    for (; hf_environment[variable_count]; variable_count++) {
        const char *value = hf_after(hf_environment[variable_count], RESERVE);
        if (value) {
            reserved = hf_read_number(value) - DEFAULT_RESERVE;
            /* Overwrite the entry so that child processes do not inherit it. A larger reserve of static TLS would take
             * room from the stack of each of their threads. It must stay writable, since bash changes it in place. */
            static const char stand_in[] = "HOLDFAST_STATIC_TLS=";
            for (size_t i = 0; i < sizeof stand_in; i++)
                ((volatile char *)hf_environment[variable_count])[i] = stand_in[i];
        }
    }
}

static bool needs_static_block(const struct link_map *library)
{
    const ElfW(Sym) *symbols = hf_dynamic_table(program, DT_SYMTAB);
    const char *names = hf_dynamic_table(program, DT_STRTAB);
    for (size_t i = hf_import_count(program); i--;)
        if (ELF64_ST_TYPE(symbols[i].st_info) == STT_TLS && hf_definition(library, names + symbols[i].st_name))
            return true;
#ifdef __x86_64__
    return hf_dynamic_value(library, DT_FLAGS) & DF_STATIC_TLS;
#else
    /* Linkers for other architectures do not all set DF_STATIC_TLS, so assume that the library needs static TLS. */
    return true;
#endif
}

static size_t block_size(const struct link_map *library)
{
    struct hf_text head;
    const ElfW(Ehdr) *file = (const void *)hf_file_start(&head, library->l_name);
    if (head.length < sizeof *file || file->e_phoff + file->e_phnum * sizeof(ElfW(Phdr)) > head.length)
        return 0;
    const ElfW(Phdr) *segments = (const void *)(head.bytes + file->e_phoff);
    for (size_t i = 0; i < file->e_phnum; i++)
        if (segments[i].p_type == PT_TLS)
            return segments[i].p_memsz + segments[i].p_align;
    return 0;
}

/* Whether execve would start the program again in the same way. It would not under Valgrind, or if the program was
 * started by running ld.so as a command. */
static bool can_start_again(void)
{
    for (const char *at = hf_variable("LD_PRELOAD="); at && *at; at++)
        if (hf_after(at, "vgpreload"))
            return false;
    for (const ElfW(auxv_t) *entry = (const void *)(hf_environment + variable_count + 1); entry->a_type; entry++)
        if (entry->a_type == AT_BASE)
            return entry->a_un.a_val;
    return false;
}

void hf_static_tls_count(const struct link_map *object)
{
    if (!program)
        program = object;
    else if (needs_static_block(object))
        needed += block_size(object);
    if (needed <= reserved + SPARE_BYTES || !can_start_again())
        return;
    struct hf_text setting, path;
    const char *variables[variable_count + 2];
    for (size_t i = 0; i < variable_count; i++)
        variables[i] = hf_environment[i];
    variables[variable_count] = HF_TEXT(&setting, RESERVE, HF_DIGITS(DEFAULT_RESERVE + needed));
    variables[variable_count + 1] = NULL;
    HF_SYSCALL(execve, hf_real_path(&path, "/proc/self/exe"), hf_argv, variables, 0);
}
