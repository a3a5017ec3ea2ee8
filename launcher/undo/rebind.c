#include "launcher/undo/rebind.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "launcher/undo/library.h"
#include "proto/base/util.h"

/* A loaded program or library, with its dynamic section's values by tag. Only RELA relocations are handled, since
 * snapshots need a 64-bit machine. */
struct object {
    const struct dl_phdr_info *info;
    uintptr_t tables[DT_NUM];
};

static bool is_refused;

static const ElfW(Phdr) * segment_at(const struct dl_phdr_info *info, unsigned type, const void *address)
{
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++)
        if (segment->p_type == type &&
            (!address || (uintptr_t)address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz))
            return segment;
    return NULL;
}

static struct object read_object(const struct dl_phdr_info *info)
{
    struct object object = {.info = info};
    const ElfW(Phdr) *dynamic = segment_at(info, PT_DYNAMIC, NULL);
    for (const ElfW(Dyn) *entry = dynamic ? (void *)(info->dlpi_addr + dynamic->p_vaddr) : NULL; entry && entry->d_tag;
         entry++)
        if (entry->d_tag < DT_NUM)
            object.tables[entry->d_tag] = entry->d_un.d_val;
    return object;
}

/* Returns the address of the table `tag`. The dynamic loader makes these addresses absolute, except in a read-only
 * dynamic section such as the vDSO's, where the load address must be added here. */
static void *table_of(const struct object *object, int tag)
{
    uintptr_t address = object->tables[tag];
    return (void *)(address + (address < object->info->dlpi_addr ? object->info->dlpi_addr : 0));
}

static void overwrite(const struct object *object, uintptr_t *word, uintptr_t value)
{
    const ElfW(Phdr) *segment = segment_at(object->info, PT_LOAD, word),
                     *relro = segment_at(object->info, PT_GNU_RELRO, word);
    uintptr_t size = (uintptr_t)getpagesize(), page = (uintptr_t)word / size * size;
    /* The dynamic loader makes only whole pages of the RELRO segment read-only, so a partial last page is writable. */
    bool is_protected = !(segment->p_flags & PF_W) ||
                        (relro && page + size <= object->info->dlpi_addr + relro->p_vaddr + relro->p_memsz);
    int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if (is_protected && mprotect((void *)page, size, protection | PROT_WRITE)) {
        is_refused = true;
        return;
    }
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    if (is_protected)
        mprotect((void *)page, size, protection);
}

static const struct hf_real *wrapper_of(const struct object *object, const ElfW(Sym) * symbol)
{
    const char *name = (const char *)table_of(object, DT_STRTAB) + symbol->st_name;
    HF_EACH_WRAPPER (each)
        if (!strcmp(each->name, name))
            return each;
    return NULL;
}

/* Points libc's dynamic symbols at the wrappers, so that lazily bound calls, and libraries that are loaded later,
 * resolve to the wrappers. */
static int redefine(struct dl_phdr_info *info, HF_UNUSED size_t size, void *in_libc)
{
    if (!segment_at(info, PT_LOAD, in_libc))
        return 0;
    struct object object = read_object(info);
    /* The symbol table ends where the string table begins. */
    for (ElfW(Sym) *symbol = table_of(&object, DT_SYMTAB); (void *)(symbol + 1) <= table_of(&object, DT_STRTAB);
         symbol++) {
        const struct hf_real *real = symbol->st_shndx != SHN_UNDEF ? wrapper_of(&object, symbol) : NULL;
        if (real)
            overwrite(&object, &symbol->st_value, (uintptr_t)real->wrapper - info->dlpi_addr);
    }
    return 1;
}

static void relocate(const struct object *object, int table, int size)
{
    const ElfW(Rela) *entries = table_of(object, table);
    for (size_t i = 0; i < object->tables[size] / sizeof *entries; i++) {
        const ElfW(Sym) *symbol = (const ElfW(Sym) *)table_of(object, DT_SYMTAB) + ELF64_R_SYM(entries[i].r_info);
        const struct hf_real *real =
            symbol->st_name && symbol->st_shndx == SHN_UNDEF ? wrapper_of(object, symbol) : NULL;
        uintptr_t *word = (uintptr_t *)(object->info->dlpi_addr + entries[i].r_offset);
        /* Always redirect a PLT slot or a RELRO word. Any other word may be a function pointer that the program has
         * changed since, so redirect it only if it still points to libc's function. */
        if (real &&
            (table == DT_JMPREL || segment_at(object->info, PT_GNU_RELRO, word) || *word == (uintptr_t)real->function))
            overwrite(object, word, (uintptr_t)real->wrapper);
    }
}

static int bind_again(struct dl_phdr_info *info, HF_UNUSED size_t size, HF_UNUSED void *data)
{
    struct object object = read_object(info);
    relocate(&object, DT_RELA, DT_RELASZ);
    relocate(&object, DT_JMPREL, DT_PLTRELSZ);
    return 0;
}

const char *hf_rebind(void)
{
    static char problem[512];
    HF_EACH_WRAPPER (each) {
        Dl_info where;
        const ElfW(Sym) *symbol = NULL;
        void *current = dlsym(RTLD_DEFAULT, each->name);
        /* Refuse if another library has replaced this function. An address whose symbol is undefined is not a
         * replacement: it is the PLT stub of a program that is not position-independent. */
        if (current && current != each->wrapper && current != hf_real_function(each) &&
            dladdr1(current, &where, (void **)&symbol, RTLD_DL_SYMENT) && symbol && symbol->st_shndx != SHN_UNDEF) {
            snprintf(problem, sizeof problem, "has %s from %.300s, and so needs --snapshot-every from its start",
                     each->name, where.dli_fname);
            return problem;
        }
    }
    is_refused = false;
    dl_iterate_phdr(redefine, dlsym(RTLD_NEXT, "getpagesize"));
    dl_iterate_phdr(bind_again, NULL);
    return is_refused ? "may not change its libraries' tables, and so needs --snapshot-every from its start" : NULL;
}
