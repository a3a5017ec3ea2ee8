#include "launcher/audit/replacements.h"

#include "launcher/audit/libraries.h"
#include "launcher/audit/process.h"
#include "launcher/audit/symbols.h"

enum { C, FORTRAN, LANGUAGES, MOST_NAMES = 8 };

static const struct abi {
    const char *name;
    struct {
        const char *ours;
        const char *mark; /* a symbol that only a library of this ABI defines */
        const char *theirs[MOST_NAMES];
    } in[LANGUAGES];
} abis[] = {
    {"standard", {{HF_STANDARD_LIBRARY, NULL, {HF_STANDARD_LIBRARY}}, {"libmpifort_abi.so.1", NULL, {NULL}}}},
    {"mpich",
     {{"mpich/libmpi.so.12", "MPIR_Dup_fn", {"libmpi.so.12", "libmpich.so.12", "libmpicxx.so.12", "libmpichcxx.so.12"}},
      {"mpich/libmpifort.so.12", "mpipriv1_", {"libmpifort.so.12", "libmpichfort.so.12"}}}},
    {"openmpi",
     {{"openmpi/libmpi.so.40", "ompi_mpi_comm_world", {"libmpi.so.40", "libmpi_cxx.so.40"}},
      {"openmpi/libmpi_mpifh.so.40",
       "mpi_fortran_bottom_",
       {"libmpi_mpifh.so.40", "libmpi_usempi_ignore_tkr.so.40", "libmpi_usempif08.so.40", "libmpi_mpifh-gfortran.so.40",
        "libmpi_usempi_ignore_tkr-gfortran.so.40", "libmpi_usempif08-gfortran.so.40"}}}},
};

#define EACH_ABI(abi) for (const struct abi *abi = abis; abi < abis + sizeof abis / sizeof *abis; abi++)

static bool is_version_of(const char *file, const char *library)
{
    const char *rest = hf_after(file, library);
    return rest && (!*rest || *rest == '.');
}

const char *hf_replacement_by_name(const char *file)
{
    EACH_ABI (abi)
        for (int language = 0; language < LANGUAGES; language++)
            for (const char *const *name = abi->in[language].theirs; *name; name++)
                if (is_version_of(file, *name))
                    return abi->in[language].ours;
    return hf_same_text(file, "libmpi_abi.so") ? HF_STANDARD_LIBRARY : NULL;
}

/* A profiler defines MPI_Comm_rank too, but not its profiling twin. Our Fortran libraries bring those for C along. */
static const char *replacement_of(const struct link_map *library, const char *assumed_abi)
{
    int language = hf_definition(library, "pmpi_comm_rank_") || hf_definition(library, "pmpi_comm_rank_f08_");
    if ((language == C && !hf_definition(library, "PMPI_Comm_rank")) || hf_is_holdfast(library))
        return NULL;
    EACH_ABI (abi) {
        const char *mark = abi->in[language].mark;
        if (assumed_abi ? hf_same_text(assumed_abi, abi->name) : mark && hf_definition(library, mark))
            return abi->in[language].ours;
    }
    return NULL;
}

const char *hf_replacement_by_symbols(const char *path, const char *assumed_abi)
{
    struct link_map library;
    size_t size = hf_object_map(path, &library);
    if (!size)
        return NULL;
    const char *ours = replacement_of(&library, assumed_abi);
    HF_SYSCALL(munmap, library.l_addr, size, 0, 0);
    return ours;
}

bool hf_is_holdfast(const struct link_map *library)
{
    return hf_definition(library, "PMPIX_Op_create_with_state") || hf_definition(library, "pmpix_win_checkpoint_");
}
