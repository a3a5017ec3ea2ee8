#include "libmpi/rma/spares.h"

#include <sys/mman.h>

#include "libmpi/client/windows.h"

enum { SPARES = 4, LARGEST_BYTES_PER_RANK = HF_MIB };

static struct spare {
    struct hf_shared_memory memory;
    struct hf_group *group;
    int flavor;
    MPI_Aint own_size;
} spares[SPARES];

void hf_shared_memory_close(struct hf_shared_memory *memory)
{
    if (!memory->base)
        return;
    munmap(memory->base, memory->bytes);
    hf_daemon_close_window(memory->key);
    *memory = (struct hf_shared_memory){0};
}

static struct hf_shared_memory take(struct spare *spare)
{
    struct hf_shared_memory memory = spare->memory;
    hf_release(spare->group);
    *spare = (struct spare){0};
    return memory;
}

static void drop(struct spare *spare)
{
    struct hf_shared_memory memory = take(spare);
    hf_shared_memory_close(&memory);
}

bool hf_spare_keep(const struct hf_win *win, MPI_Aint own_size)
{
    static unsigned next_to_drop;
    struct spare *spare = spares;
    if (win->memory.bytes > win->local_count * LARGEST_BYTES_PER_RANK)
        return false;
    while (spare < spares + SPARES && spare->group)
        spare++;
    if (spare == spares + SPARES)
        drop(spare = &spares[next_to_drop++ % SPARES]);
    *spare = (struct spare){win->memory, hf_retain(win->comm->group), win->flavor, own_size};
    return true;
}

struct hf_shared_memory hf_spare_take(struct hf_group *group, int flavor, MPI_Aint own_size)
{
    for (struct spare *spare = spares; spare < spares + SPARES; spare++)
        if (spare->group && spare->flavor == flavor && spare->own_size == own_size &&
            (spare->group == group || hf_group_likeness(spare->group, group) == MPI_IDENT))
            return take(spare);
    return (struct hf_shared_memory){0};
}

void hf_spares_drop(void)
{
    for (struct spare *spare = spares; spare < spares + SPARES; spare++)
        drop(spare);
}
