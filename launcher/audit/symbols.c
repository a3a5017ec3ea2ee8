#include "launcher/audit/symbols.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "launcher/audit/process.h"

struct gnu_hash {
    uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    /* The Bloom filter. The buckets follow it, and then a hash for each symbol. An odd hash marks the last symbol of a
     * bucket. */
    ElfW(Addr) filter[];
};

size_t hf_dynamic_value(const struct link_map *object, long tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

const void *hf_dynamic_table(const struct link_map *object, long tag)
{
    /* The loader relocates the addresses in the dynamic section only if that section is writable. An address below the
     * object's load address has not been relocated, so relocate it here. */
    size_t address = hf_dynamic_value(object, tag);
    return (const void *)(address && address < object->l_addr ? address + object->l_addr : address);
}

size_t hf_import_count(const struct link_map *object)
{
    const struct gnu_hash *table = hf_dynamic_table(object, DT_GNU_HASH);
    const uint32_t *old_table = hf_dynamic_table(object, DT_HASH);
    return table ? table->first_symbol : old_table ? old_table[1] : 0;
}

const ElfW(Sym) * hf_definition(const struct link_map *object, const char *name)
{
    const ElfW(Sym) *symbols = hf_dynamic_table(object, DT_SYMTAB);
    const char *names = hf_dynamic_table(object, DT_STRTAB);
    const struct gnu_hash *table = hf_dynamic_table(object, DT_GNU_HASH);
    size_t first = 0, end = table ? 0 : hf_import_count(object);
    if (table && table->bucket_count) {
        uint32_t hash = 5381;
        for (const char *at = name; *at; at++)
            hash = hash * 33 + (unsigned char)*at;
        const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
        end = first = buckets[hash % table->bucket_count];
        while (first && !(buckets[table->bucket_count + end++ - table->first_symbol] & 1))
            continue;
    }
    for (size_t i = first; i < end; i++)
        if (symbols[i].st_shndx != SHN_UNDEF && hf_same_text(names + symbols[i].st_name, name))
            return &symbols[i];
    return NULL;
}

static size_t map_segments(long fd, const ElfW(Phdr) * segments, size_t count, struct link_map *object)
{
    const ElfW(Phdr) *dynamic = NULL;
    size_t size = 0;
    for (const ElfW(Phdr) *each = segments; each < segments + count; each++) {
        dynamic = each->p_type == PT_DYNAMIC ? each : dynamic;
        size = each->p_type == PT_LOAD ? each->p_vaddr + each->p_memsz : size;
    }
    long base = dynamic ? hf_system_call(SYS_mmap, 0, (long)size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : -1;
    if (base < 0)
        return 0;
    object->l_addr = (ElfW(Addr))base;
    object->l_ld = (ElfW(Dyn) *)(base + dynamic->p_vaddr);
    for (const ElfW(Phdr) *each = segments; each < segments + count; each++) {
        size_t slack = each->p_vaddr % hf_page_bytes;
        if (each->p_type == PT_LOAD && each->p_filesz)
            hf_system_call(SYS_mmap, (long)(base + each->p_vaddr - slack), (long)(each->p_filesz + slack), PROT_READ,
                           MAP_PRIVATE | MAP_FIXED, fd, (long)(each->p_offset - slack));
    }
    return size;
}

size_t hf_object_map(const char *path, struct link_map *object)
{
    enum { MOST_SEGMENTS = 32 };
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[MOST_SEGMENTS];
    long fd = HF_SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC, 0);
    if (fd < 0)
        return 0;
    bool is_library =
        HF_SYSCALL(read, fd, &header, sizeof header, 0) == sizeof header && hf_after((char *)header.e_ident, ELFMAG) &&
        header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_type == ET_DYN && header.e_phnum <= MOST_SEGMENTS &&
        HF_SYSCALL(pread64, fd, segments, sizeof segments, header.e_phoff) >= (long)(header.e_phnum * sizeof *segments);
    size_t size = is_library ? map_segments(fd, segments, header.e_phnum, object) : 0;
    HF_SYSCALL(close, fd, 0, 0, 0);
    return size;
}
