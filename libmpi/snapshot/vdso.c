#include "libmpi/snapshot/vdso.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ENTRY_LIMIT = 32, NAME_BYTES = 40 };

static struct hf_span first, current;
static bool is_forwarded;
static struct entry {
    char name[NAME_BYTES];
    uintptr_t address;
} entries[ENTRY_LIMIT];
static size_t entry_count;

static size_t list_entries(uintptr_t base, struct entry list[ENTRY_LIMIT])
{
    const ElfW(Ehdr) *header = (const void *)base;
    const ElfW(Shdr) *sections = (const void *)(base + header->e_shoff);
    size_t count = 0;
    for (const ElfW(Shdr) *section = sections; section < sections + header->e_shnum; section++) {
        const ElfW(Sym) *symbols = (const void *)(base + section->sh_offset);
        for (size_t i = 0; section->sh_type == SHT_DYNSYM && i < section->sh_size / sizeof *symbols; i++) {
            const char *name = (const char *)(base + sections[section->sh_link].sh_offset + symbols[i].st_name);
            if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && count < ENTRY_LIMIT && strlen(name) < NAME_BYTES) {
                memcpy(list[count].name, name, strlen(name) + 1);
                list[count++].address = base + symbols[i].st_value;
            }
        }
    }
    return count;
}

struct hf_span hf_vdso(void)
{
    return current;
}

bool hf_vdso_is_first(void)
{
    return !is_forwarded;
}

void hf_vdso_learn(void)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (first.start || !header)
        return;
    uintptr_t page = (uintptr_t)getpagesize(), bytes = header->e_shoff + header->e_shnum * sizeof(ElfW(Shdr));
    current = first = (struct hf_span){(uintptr_t)header, (uintptr_t)header + (bytes + page - 1) / page * page};
    entry_count = list_entries(first.start, entries);
}

static long refuse(void)
{
    return -ENOSYS;
}

void hf_vdso_forward_to(struct hf_span now)
{
    struct entry targets[ENTRY_LIMIT];
    size_t target_count = now.start ? list_entries(now.start, targets) : 0;
    current = now;
    is_forwarded = true;
    mprotect((void *)first.start, first.end - first.start, PROT_READ | PROT_WRITE);
    for (const struct entry *entry = entries; entry < entries + entry_count; entry++) {
        uintptr_t target = (uintptr_t)refuse;
        for (size_t i = 0; i < target_count; i++)
            target = strcmp(targets[i].name, entry->name) ? target : targets[i].address;
        hf_write_jump((void *)entry->address, target);
    }
    mprotect((void *)first.start, first.end - first.start, PROT_READ | PROT_EXEC);
}
