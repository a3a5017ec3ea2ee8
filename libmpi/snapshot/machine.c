#include "libmpi/snapshot/machine.h"

#include <string.h>
#include <sys/syscall.h>

#ifdef __x86_64__
#include <asm/prctl.h>
#include <cpuid.h>
#include <ucontext.h>

#if __GLIBC_PREREQ(2, 34)
#include <sys/platform/x86.h>
#else
/* An older glibc does not say what it has been told to leave unused, so all that the processor has counts. */
#define CPU_FEATURE_ACTIVE(name) has_feature(FEATURE_##name)
#define FEATURE_XSAVEC 13, 1, 0, bit_XSAVEC
#define FEATURE_RTM 7, 0, 1, bit_RTM
#define FEATURE_AVX512F 7, 0, 1, bit_AVX512F

static bool has_feature(unsigned leaf, unsigned subleaf, int in_register, unsigned bit)
{
    unsigned found[4] = {0};
    __get_cpuid_count(leaf, subleaf, &found[0], &found[1], &found[2], &found[3]);
    return found[in_register] & bit;
}
#endif

enum { SYSCALL_BYTES = 2, HAS_RESTORER = 0x04000000, XSAVE_LEAF = 13, FIRST_WIDE_SET = 5 };

const bool hf_machine_is_known = true;
const uintptr_t hf_address_space_end = 0x7ffffffff000;

static uint32_t saved_register_sets(void)
{
    unsigned a = 0, b, c = 0, d;
    __get_cpuid(1, &a, &b, &c, &d);
    a = 0;
    if (c & bit_OSXSAVE)
        __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return a;
}

struct hf_cpu hf_cpu_features(void)
{
    /* These masks select the CPUID bits for instructions that a program may use. The other bits are not compared at a
     * restore, since they may differ between a host and its virtual machines. */
    enum {
        BASIC = bit_SSE3 | bit_PCLMUL | bit_SSSE3 | bit_FMA | bit_CMPXCHG16B | bit_SSE4_1 | bit_SSE4_2 | bit_MOVBE |
                bit_POPCNT | bit_AES | bit_XSAVE | bit_AVX | bit_F16C,
        EXTENDED = bit_BMI | bit_AVX2 | bit_BMI2 | bit_ADX,
        WIDE = bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_SHA | bit_AVX512BW | bit_AVX512VL,
        VECTOR = bit_AVX512VBMI | bit_AVX512VBMI2 | bit_GFNI | bit_VAES | bit_VPCLMULQDQ | bit_AVX512VNNI |
                 bit_AVX512BITALG | bit_AVX512VPOPCNTDQ,
        MATRIX = 0xf << 22, /* AMX and AVX512-FP16 */
        NARROW = 0x3 << 4,  /* AVX-VNNI and AVX512-BF16 */
    };
    unsigned a = 0, b = 0, c = 0, d = 0;
    struct hf_cpu cpu = {0};
    __get_cpuid(1, &a, &b, &c, &d);
    cpu.features[0] = c & BASIC;
    __get_cpuid(0x80000001, &a, &b, &c, &d);
    cpu.features[1] = (c & bit_LZCNT) | (CPU_FEATURE_ACTIVE(XSAVEC) ? 1 : 0) | (CPU_FEATURE_ACTIVE(RTM) ? 2 : 0);
    b = 0;
    __get_cpuid_count(7, 0, &a, &b, &c, &d);
    cpu.features[2] = b & EXTENDED;
    /* Leave out the newer instruction sets if glibc has AVX-512 off. A user who turns it off in GLIBC_TUNABLES promises
     * that the program uses none of them. */
    if (!CPU_FEATURE_ACTIVE(AVX512F))
        return cpu;
    cpu.features[3] = b & (unsigned)WIDE;
    cpu.features[4] = c & VECTOR;
    cpu.features[5] = d & MATRIX;
    if (a && __get_cpuid_count(7, 1, &a, &b, &c, &d))
        cpu.features[6] = a & NARROW;
    /* Record the offset of the AVX-512 registers in a signal frame, which differs between vendors and must match at a
     * restore. A restore only checks that every saved bit is still set, so store the offset's complement too. */
    __get_cpuid_count(XSAVE_LEAF, FIRST_WIDE_SET, &a, &b, &c, &d);
    cpu.features[7] = b | ~b << 16;
    return cpu;
}

void hf_context_fit(void *context)
{
    enum { SOFTWARE_BYTES_AT = 464, SETS_AT = 512, LEAST_BYTES = 576, VECTOR_SETS = 0x600e7 };
    char *area = (char *)((ucontext_t *)context)->uc_mcontext.fpregs;
    struct _fpx_sw_bytes *about = (void *)(area + SOFTWARE_BYTES_AT);
    /* Keep only the floating-point and vector registers. Drop the memory protection keys, since their offset in the
     * frame differs between processors. */
    uint64_t sets = saved_register_sets() & VECTOR_SETS;
    if (about->magic1 != FP_XSTATE_MAGIC1)
        return;
    uint32_t bytes = LEAST_BYTES, end_mark = FP_XSTATE_MAGIC2;
    about->xstate_bv &= sets;
    *(uint64_t *)(void *)(area + SETS_AT) &= sets;
    for (unsigned set = 2, size = 0, offset = 0, unused; set < 32; set++)
        if (about->xstate_bv >> set & 1 && __get_cpuid_count(XSAVE_LEAF, set, &size, &offset, &unused, &unused))
            bytes = HF_MAX(bytes, offset + size);
    about->xstate_size = bytes;
    about->extended_size = bytes + sizeof end_mark;
    memcpy(area + bytes, &end_mark, sizeof end_mark);
}

struct hf_registers hf_registers_of(void *context)
{
    long *r = (long *)((ucontext_t *)context)->uc_mcontext.gregs;
    return (struct hf_registers){(uintptr_t)r[REG_RIP],
                                 (uintptr_t)r[REG_RSP],
                                 r + REG_RAX,
                                 {r + REG_RDI, r + REG_RSI, r + REG_RDX, r + REG_R10, r + REG_R8, r + REG_R9}};
}

long hf_call_before(uintptr_t pc)
{
    enum { MOV_TO_EAX = 0xb8, MOV_BYTES = 5, PAGE_BYTES = 4096 };
    if (pc % PAGE_BYTES < MOV_BYTES + SYSCALL_BYTES)
        return -1;
    const uint8_t *code = (const uint8_t *)pc - MOV_BYTES - SYSCALL_BYTES;
    return code[0] == MOV_TO_EAX && !memcmp(code + 3, "\0\0\x0f\x05", 4) ? code[1] | code[2] << 8 : -1;
}

void hf_call_again(void *context, long number)
{
    greg_t *r = ((ucontext_t *)context)->uc_mcontext.gregs;
    r[REG_RAX] = number;
    r[REG_RIP] -= SYSCALL_BYTES;
}

#define TEXT_OF(number) #number
#define NUMBER(name) "$" TEXT_OF(name)

void hf_return_from_signal(void);
extern const char hf_script_code[], hf_script_code_end[];

_Static_assert(sizeof(struct hf_script_step) == 56 && HF_SCRIPT_FAILED == 125, "the code below has these numbers");

__asm__(".text\n"
        ".hidden hf_return_from_signal, hf_script_code, hf_script_code_end\n"
        "    nop\n" /* so that an unwinder does not take what follows for a part of the function before */
        "hf_return_from_signal:\n"
        "    movq " NUMBER(SYS_rt_sigreturn) ", %rax\n"
                                             "    syscall\n"
                                             "hf_script_code:\n"
                                             "    movq %rdi, %rbx\n"
                                             "1:  movq (%rbx), %rax\n"
                                             "    movq 8(%rbx), %rdi\n"
                                             "    movq 16(%rbx), %rsi\n"
                                             "    movq 24(%rbx), %rdx\n"
                                             "    movq 32(%rbx), %r10\n"
                                             "    movq 40(%rbx), %r8\n"
                                             "    movq 48(%rbx), %r9\n"
                                             "    testq %rax, %rax\n"
                                             "    js 2f\n"
                                             "    syscall\n"
                                             "    addq $56, %rbx\n"
                                             "    cmpq $-4095, %rax\n"
                                             "    jb 1b\n"
                                             "    movl $125, %edi\n"
                                             "    movq " NUMBER(SYS_exit_group) ", %rax\n"
                                                                                "    syscall\n"
                                                                                "2:  movq %rdx, %rsp\n"
                                                                                "    call *%rsi\n"
                                                                                "hf_script_code_end:\n");

struct hf_signal_action hf_signal_action_for(void (*handler)(int number, siginfo_t *info, void *context))
{
    return (struct hf_signal_action){handler, SA_SIGINFO | SA_RESTART | HAS_RESTORER, hf_return_from_signal,
                                     UINT64_MAX};
}

uintptr_t hf_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__("movq %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

void hf_write_jump(void *code, uintptr_t target)
{
    /* Use one indirect jump. If one instruction loaded the target and a second jumped, a snapshot could save a thread
     * between the two, and the target in its register would be wrong after a restore. */
    static const uint8_t jump_through_next_word[] = {0xff, 0x25, 0, 0, 0, 0};
    memcpy(code, jump_through_next_word, sizeof jump_through_next_word);
    memcpy((char *)code + sizeof jump_through_next_word, &target, sizeof target);
}

struct hf_script_step hf_step_to_set_thread_pointer(uintptr_t pointer)
{
    return (struct hf_script_step){SYS_arch_prctl, {ARCH_SET_FS, (long)pointer}};
}

struct hf_script_step hf_last_step(uintptr_t function, const void *argument, void *stack_end)
{
    return (struct hf_script_step){-1, {(long)argument, (long)function, (long)stack_end}};
}

void hf_script_install(void *code)
{
    memcpy(code, hf_script_code, (uintptr_t)hf_script_code_end - (uintptr_t)hf_script_code);
}

#else
#include <stdlib.h>

/* Snapshots are refused on other architectures, so the functions below are never called. */
const bool hf_machine_is_known = false;
const uintptr_t hf_address_space_end = 0;

/* `holdfast stacks` needs this one everywhere. */
struct hf_signal_action hf_signal_action_for(void (*handler)(int number, siginfo_t *info, void *context))
{
    return (struct hf_signal_action){handler, SA_SIGINFO | SA_RESTART, NULL, UINT64_MAX};
}

#define UNREACHED(declaration) \
    declaration                \
    {                          \
        abort();               \
    }

UNREACHED(struct hf_cpu hf_cpu_features(void))
UNREACHED(struct hf_registers hf_registers_of(HF_UNUSED void *context))
UNREACHED(void hf_context_fit(HF_UNUSED void *context))
UNREACHED(long hf_call_before(HF_UNUSED uintptr_t pc))
UNREACHED(void hf_call_again(HF_UNUSED void *context, HF_UNUSED long number))
UNREACHED(uintptr_t hf_thread_pointer(void))
UNREACHED(void hf_write_jump(HF_UNUSED void *code, HF_UNUSED uintptr_t target))
UNREACHED(struct hf_script_step hf_step_to_set_thread_pointer(HF_UNUSED uintptr_t pointer))
UNREACHED(struct hf_script_step hf_last_step(HF_UNUSED uintptr_t function, HF_UNUSED const void *argument,
                                             HF_UNUSED void *stack_end))
UNREACHED(void hf_script_install(HF_UNUSED void *code))
#endif
