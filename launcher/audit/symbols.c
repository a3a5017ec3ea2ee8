#include "launcher/audit/symbols.h"

#include <stdint.h>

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
