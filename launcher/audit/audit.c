/* mpiexec puts this library in the ranks' LD_AUDIT; see rtld-audit(7). The dynamic loader then reports to it each
 * library that a process loads, at start-up or later. If that library is an MPI whose ABI Holdfast implements, Holdfast
 * is loaded instead. Any other MPI would run each rank as a separate one-process job, so initializing such an MPI ends
 * the process with an error. */
#include <fcntl.h>
#include <unistd.h>

#include "launcher/audit/libraries.h"
#include "launcher/audit/process.h"
#include "launcher/audit/replacements.h"
#include "launcher/audit/static_tls.h"
#include "launcher/audit/symbols.h"

#define EXPORT __attribute__((visibility("default")))

static bool has_started, is_in_job, has_other_ranks;
static struct hf_text folder, foreign_library, assumed_abi;

static void find_folder(void)
{
    for (const char *at = hf_variable("LD_AUDIT="); at && *at && !hf_after(at, "/" HF_AUDIT_LIBRARY); at++) {
        folder.bytes[folder.length] = *at;
        folder.length = *at == ':' ? 0 : (folder.length + 1) % HF_TEXT_BYTES;
    }
    folder.bytes[folder.length] = '\0';
}

__attribute__((constructor)) static void start(int argc, char **argv, char **environment)
{
    (void)argc;
    hf_process_start(argv, environment);
    hf_static_tls_start();
    find_folder();
    /* Read these variables now, since the program may overwrite its environment. */
    is_in_job = hf_variable("HOLDFAST_PROCESS=");
    has_other_ranks = hf_read_number(hf_variable("HOLDFAST_SIZE=")) > 1;
    for (const char *const *name = (const char *const[]){HF_LAUNCHER_VARIABLES, NULL}; *name; name++)
        is_in_job &= !hf_variable(*name);
    /* With --abi and --pmix together, PMIX_RANK is our own. */
    is_in_job |= *HF_TEXT(&assumed_abi, hf_variable(HF_ABI_VARIABLE)) && hf_variable("HOLDFAST_PROCESS=");
}

/* Whether this process may be a rank of the Holdfast job. A process that another launcher started is not a rank, nor is
 * a descendant of a process that has initialized MPI. Such processes keep their own MPI library. */
static bool may_be_the_rank(void)
{
    return is_in_job && !hf_has_rank_above();
}

static bool mentions_mpi(const char *file)
{
    while (*file && !hf_after(file, "mpi"))
        file++;
    return *file;
}

static _Noreturn void refuse_to_initialize(void)
{
    static struct hf_text line;
    HF_TEXT(&line, "holdfast: this program's MPI, ", foreign_library.bytes,
            ", would make each rank a job of its own. Rebuild it with Holdfast's mpicc, or give mpiexec --pmix for a"
            " library that speaks PMIx, or --abi for one that has the ABI of MPICH, of Open MPI or of the standard\n");
    for (size_t i = 0; i + 1 < line.length; i++)
        if ((unsigned char)line.bytes[i] < ' ')
            line.bytes[i] = '?';
    HF_SYSCALL(write, STDERR_FILENO, line.bytes, line.length, 0);
    for (;;)
        HF_SYSCALL(exit_group, 1, 0, 0, 0);
}

/* Makes MPI_Init and the other initializing calls of another MPI `library` run refuse_to_initialize, by patching its
 * symbol table before the loader binds any call. Merely loading the library is no error, as many programs never use
 * their MPI. The la_symbind hook would not do: it misses calls from code built with -fno-plt, as conda-forge's is. */
static void divert_initialization(const struct link_map *library)
{
    static const char *const calls[] = {"PMPI_Init", "PMPI_Init_thread", "PMPI_Session_init", NULL};
    ElfW(Addr) value = (ElfW(Addr))refuse_to_initialize - library->l_addr;
    long memory = HF_SYSCALL(openat, AT_FDCWD, "/proc/self/mem", O_WRONLY | O_CLOEXEC, 0);
    HF_TEXT(&foreign_library, library->l_name);
    for (const char *const *call = calls; *call; call++) {
        for (int without_prefix = 0; without_prefix < 2; without_prefix++) {
            const ElfW(Sym) *symbol = hf_definition(library, *call + without_prefix);
            if (symbol && HF_SYSCALL(pwrite64, memory, &value, sizeof value, &symbol->st_value) < 0)
                refuse_to_initialize();
        }
    }
    HF_SYSCALL(close, memory, 0, 0, 0);
}

/* Whether `object` is an MPI library other than Holdfast. A real MPI defines PMPI_Comm_rank, unlike a profiler or a
 * serial stub. MPItrampoline does not count, since it only loads
 * the real MPI library later. */
static bool is_foreign_mpi(const struct link_map *object)
{
    return hf_definition(object, "PMPI_Comm_rank") && !hf_is_holdfast(object) &&
           !hf_after(hf_base_name(object->l_name), "libmpitrampoline");
}

EXPORT unsigned la_version(unsigned version)
{
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* Returns the library that the loader is to use for `name`: Holdfast's replacement, or else `name` itself. The loader
 * calls this first with the name that was asked for, and then with each path that it tries. */
EXPORT char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    (void)cookie, (void)flag;
    static struct hf_text path;
    const char *file = hf_base_name(name);
    if (!is_in_job || !(assumed_abi.length || mentions_mpi(file)))
        return (char *)name;
    const char *ours = hf_replacement_by_name(file);
    /* A name such as libmpi.so does not show the ABI: it may be a symbolic link to MPICH's library or to Open MPI's. */
    if (!ours && file != name)
        ours = hf_replacement_by_name(hf_base_name(hf_real_path(&path, name)));
    if (!ours && file != name)
        ours = hf_replacement_by_symbols(name, assumed_abi.length ? assumed_abi.bytes : NULL);
    return (char *)(ours && may_be_the_rank() ? HF_TEXT(&path, folder.bytes, "/", ours) : name);
}

EXPORT unsigned la_objopen(struct link_map *object, Lmid_t space, uintptr_t *cookie)
{
    (void)cookie;
    if (!has_started && space == LM_ID_BASE)
        hf_static_tls_count(object);
    if (has_other_ranks && is_foreign_mpi(object) && may_be_the_rank())
        divert_initialization(object);
    return 0;
}

EXPORT void la_activity(uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    has_started |= flag == LA_ACT_CONSISTENT;
}
