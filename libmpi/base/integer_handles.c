#include "libmpi/base/integer_handles.h"

#include "libmpi/base/lock.h"
#include "libmpi/base/object.h"

enum { FIRST_SLOTS = 256 };

struct hf_for_bindings MPIX_For_bindings;

static struct hf_handle_table *table;
static size_t count;
static int last_integer = HF_FIRST_INTEGER - 1;

/* Integers that differ in their low bits still differ in a table of twice the size. */
HF_AT_LOAD static void grow(void)
{
    size_t slots = table ? 2 * ((size_t)table->mask + 1) : FIRST_SLOTS;
    struct hf_handle_table *larger = hf_allocate(sizeof *larger + slots * sizeof *larger->slots);
    larger->mask = (unsigned)slots - 1;
    larger->smaller = table;
    for (size_t i = 0; table && i <= table->mask; i++)
        if (table->slots[i].integer)
            larger->slots[(unsigned)table->slots[i].integer & larger->mask] = table->slots[i];
    MPIX_For_bindings.handles = table = larger;
}

static __attribute__((noinline)) int assign(struct hf_object *object)
{
    hf_lock();
    if (!object->integer) {
        if (++count > table->mask / 2)
            grow();
        /* An integer is seldom used again, so a stale one is recognised. */
        struct hf_handle_slot *slot;
        do
            last_integer = last_integer == HF_LAST_INTEGER ? HF_FIRST_INTEGER : last_integer + 1;
        while ((slot = &table->slots[(unsigned)last_integer & table->mask])->integer);
        *slot = (struct hf_handle_slot){last_integer, object};
        __atomic_store_n(&object->integer, last_integer, __ATOMIC_RELEASE);
    }
    hf_unlock();
    return object->integer;
}

int hf_handle_to_int(const void *handle)
{
    if ((uintptr_t)handle < HF_LOWEST_ADDRESS)
        return (int)(uintptr_t)handle;
    int integer = __atomic_load_n(&((const struct hf_object *)handle)->integer, __ATOMIC_ACQUIRE);
    return integer ? integer : assign((struct hf_object *)handle);
}

void hf_integer_handle_free(int integer)
{
    table->slots[(unsigned)integer & table->mask].integer = 0;
    count--;
}
