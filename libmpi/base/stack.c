#include "libmpi/base/stack.h"

#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

enum { LONGEST_BUILD_ID = 32 };

/* The unwinder is linked in. backtrace() would load it on first use, which hangs if the crash is inside malloc. */
static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
    struct hf_stack *stack = data;
    int was_interrupted = false;
    uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
    /* A return address may belong to the next line already. */
    if (was_interrupted || (stack->depth && address))
        stack->frames[stack->depth++] = address - !was_interrupted;
    return stack->depth < HF_STACK_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void hf_stack_of_interrupted(struct hf_stack *stack)
{
    stack->depth = 0;
    _Unwind_Backtrace(add_frame, stack);
}

static void find_build_id(struct hf_module *module, const ElfW(Phdr) * segment)
{
    const char *at = (const char *)(module->base + segment->p_vaddr), *end = at + segment->p_memsz;
    for (const ElfW(Nhdr) * note; at + sizeof *note <= end; at += (note->n_descsz + 3) / 4 * 4) {
        note = (const void *)at;
        at += sizeof *note + (note->n_namesz + 3) / 4 * 4;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_descsz <= LONGEST_BUILD_ID &&
            !strcmp((char *)(note + 1), "GNU")) {
            module->build_id = (const uint8_t *)at;
            module->build_id_bytes = note->n_descsz;
        }
    }
}

/* On entry, `start` of the module that `data` points to is the address to look for. */
static int take_if_it_holds(struct dl_phdr_info *object, HF_UNUSED size_t size, void *data)
{
    struct hf_module *found = data, module = {object->dlpi_addr, UINTPTR_MAX, .name = object->dlpi_name};
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (segment->p_type == PT_LOAD) {
            module.start = HF_MIN(module.start, module.base + segment->p_vaddr);
            module.end = module.base + segment->p_vaddr + segment->p_memsz;
        } else if (segment->p_type == PT_NOTE) {
            find_build_id(&module, segment);
        }
    }
    bool holds = found->start >= module.start && found->start < module.end;
    if (holds)
        *found = module;
    return holds;
}

struct hf_module hf_module_at(uintptr_t address)
{
    struct hf_module module = {.start = address};
    return dl_iterate_phdr(take_if_it_holds, &module) ? module : (struct hf_module){.name = ""};
}

void hf_location_of(uintptr_t address, char location[HF_LOCATION_BYTES])
{
    struct hf_module module = hf_module_at(address);
    char path[PATH_MAX];
    const char *name = *module.name || !module.end ? module.name : "/proc/self/exe";
    int length = sprintf(location, "%" PRIxPTR ":", address - module.base);
    for (size_t i = 0; i < module.build_id_bytes; i++)
        length += sprintf(location + length, "%02x", module.build_id[i]);
    if (*name && (*name != '/' || !*module.name) && realpath(name, path))
        name = path;
    snprintf(location + length, (size_t)(HF_LOCATION_BYTES - length), ":%.400s", name);
}
