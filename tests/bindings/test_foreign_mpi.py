"""Programs whose MPI is not ours: mpiexec swaps it, or ends the job with an error. Stand-ins play the other MPIs."""

import re
import shutil
import subprocess
import sys

import pytest

from support import jobs

LIB = jobs.BUILD / "lib"
RIVAL = r"""#include <stdio.h>
#ifdef OPEN_MPI
char ompi_mpi_comm_world[512];
#elif defined MPICH
int MPIR_Dup_fn(void) { return 0; }
#endif
int PMPI_Init(void *argc, void *argv) { return 0; }
int MPI_Init(void *argc, void *argv) __attribute__((weak, alias("PMPI_Init")));
int PMPI_Comm_rank(int comm, int *rank) { return *rank = 0; }
int MPI_Comm_size(long comm, int *size) { *size = 1; return 0; }
int MPI_Finalize(void) { return 0; }
int MPI_Get_library_version(char *text, int *length) { *length = sprintf(text, "Rival"); return 0; }
"""
# With an argument it runs that command, as a rank; an empty one makes it leave MPI alone.
ASKER = r"""#include <stdio.h>
#include <stdlib.h>
int MPI_Init(void *, void *), MPI_Finalize(void), MPI_Comm_size(long, int *), MPI_Get_library_version(char *, int *);
extern char ompi_mpi_comm_world[512];
int ask(const char *command) {
    static char text[8192];
    int length, size;
    if (command && !*command) return puts("unused") < 0;
    MPI_Init(0, 0);
    MPI_Get_library_version(text, &length);
    MPI_Comm_size(WORLD, &size);
    if (command && system(command)) return 1;
    printf("%.8s %d\n", text, size);
    return fflush(stdout) || MPI_Finalize();
}
"""
PROFILER = """int puts(const char *), PMPI_Init(void *, void *);
int MPI_Init(void *argc, void *argv) { return puts("seen") < 0 || PMPI_Init(argc, argv); }
"""
MAIN = "int ask(const char *);\nint main(int argc, char **argv) { return ask(argv[1]); }"
LOADER = """#include <dlfcn.h>
int main(int argc, char **argv) {
    void *plug_in = argc > 2 && !dlopen(argv[2], RTLD_NOW | RTLD_GLOBAL) ? 0 : dlopen(argv[1], RTLD_NOW);
    return !plug_in || ((int (*)(const char *))dlsym(plug_in, "ask"))(0);
}
"""
JOINED, ALONE = "Holdfast 2\n" * 2, "Rival 1\n" * 2


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=jobs.TIME_LIMIT_S,
                          **options).stdout


def build(output, text, *flags):
    """It finds its libraries through DT_RPATH, as conda's programs do."""
    output_of("cc", "-xc", "-", "-xnone", "-o", output, f"-Wl,--disable-new-dtags,-rpath,{output.parent}", *flags,
              input=text)
    return output


def build_library(output, text, *flags):
    return build(output, text, "-shared", "-fPIC", f"-Wl,-soname,{output.name}", *flags)


def build_program(output, text, *flags):
    # Our libraries can be loaded only after the sanitizer that they were built with.
    return build(output, text, *re.findall(r"-fsanitize=\S+", output_of(jobs.BUILD / "bin" / "mpicc", "-show")), *flags)


def build_asker(folder, library, *flags):
    """A program that prints its MPI's name and its job's size, through the library libasker.so."""
    world = "-DWORLD=" + ("0x101" if "abi" in library else "0x44000000")
    if library.endswith(".40") or "-DOPEN_MPI" in flags:
        world, flags = "-DWORLD=(long)ompi_mpi_comm_world", (*flags, "-DOPEN_MPI")
    rival = build_library(folder / library, RIVAL, *flags)
    return build_program(folder / "ask", MAIN, build_library(folder / "libasker.so", ASKER, world, rival, *flags))


def output_under_mpiexec(*words, **options):
    job = jobs.mpiexec("-n", 2, *words, **options)
    assert job.status == 0 and not job.stderr, job
    return job.stdout


@pytest.mark.parametrize("library", ["libmpi.so.12", "libmpich.so.12", "libmpichfort.so.12", "libmpi_abi.so.1",
                                     "libmpi.so.40", "libmpi_usempif08-gfortran.so.40"])
def test_a_program_that_links_another_mpi_gets_ours(library, tmp_path):
    assert output_of(build_asker(tmp_path, library)) == "Rival 1\n"
    job = jobs.mpiexec("-n", 1, "-wdir", tmp_path, "./ask", ":", "-n", 1, "-env", "PATH", tmp_path, "ask")
    assert job.status == 0 and job.stdout == JOINED, job


@pytest.mark.parametrize("family", ["MPICH", "OPEN_MPI"])
def test_a_vendors_library_is_known_by_its_symbols(family, tmp_path):
    assert output_under_mpiexec(build_asker(tmp_path, "libmpi_vendor.so.3", f"-D{family}")) == JOINED


@pytest.mark.parametrize("library, options", [("libmpi.so.12", []), ("libmpi.so.40", []),
                                              ("libvendor.so.3", ["--abi", "mpich"])])
def test_a_profiler_that_the_program_links_sees_its_calls(library, options, tmp_path):
    build_asker(tmp_path, library)
    profiler = build_library(tmp_path / "libmpiprofiler.so", PROFILER, tmp_path / library)
    program = build_program(tmp_path / "profiled", MAIN, "-Wl,--no-as-needed", profiler, tmp_path / "libasker.so")
    assert sorted(output_under_mpiexec(*options, program).splitlines()) == ["Holdfast 2"] * 2 + ["seen"] * 2


@pytest.mark.parametrize("wrapper", [
    ["nice"], ["env", "A=1"], ["sh", "-c", '"$0"; true'],
    [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1], check=True)"]], ids=lambda x: x[0])
def test_it_gets_ours_behind_a_wrapper(wrapper, tmp_path):
    assert output_under_mpiexec(*wrapper, build_asker(tmp_path, "libmpi.so.12")) == JOINED


def test_a_library_that_is_loaded_later_is_swapped(tmp_path):
    build_asker(tmp_path, "libmpi.so.12")
    loader = build_program(tmp_path / "loader", LOADER)
    assert output_under_mpiexec(loader, tmp_path / "libasker.so") == JOINED
    unlinked = build_library(tmp_path / "unlinked.so", ASKER, "-DWORLD=0x44000000")
    (tmp_path / "libmpi.so").symlink_to("libmpi.so.12")
    for name in "libmpi.so.12", "libmpi.so":
        assert output_under_mpiexec(loader, unlinked, tmp_path / name) == JOINED
        assert output_under_mpiexec("-x", f"LD_LIBRARY_PATH={tmp_path}", loader, unlinked, name) == JOINED


def test_our_program_keeps_ours_when_another_comes_first_in_the_search_path(tmp_path):
    build_library(tmp_path / "libmpi_abi.so.1", RIVAL)
    (tmp_path / "ask.c").write_text(ASKER + MAIN)
    output_of(jobs.BUILD / "bin" / "mpicc", "-DWORLD=0x101", "ask.c", "-o", "ask", cwd=tmp_path)
    for wrapper in [], ["nice"]:
        assert output_under_mpiexec(*wrapper, tmp_path / "ask", env={"LD_LIBRARY_PATH": str(tmp_path)}) == JOINED


@pytest.mark.parametrize("library, flag", [("libmpi.so.1", "-fno-plt"), ("libvendor.so.3", "-Wl,--hash-style=sysv")])
def test_an_mpi_of_another_abi_is_refused_when_it_is_initialized(library, flag, tmp_path):
    program = build_asker(tmp_path, library, flag)
    for command in [program], ["nice", build_program(tmp_path / "loader", LOADER), tmp_path / "libasker.so"]:
        job = jobs.mpiexec("-n", 2, *command)
        assert job.status == 1 and not job.stdout and library in job.stderr and "--pmix" in job.stderr, job
    assert output_under_mpiexec(program, "") == "unused\n" * 2
    assert jobs.mpiexec("-n", 1, program).stdout == "Rival 1\n"
    assert output_under_mpiexec("--pmix", program) == output_under_mpiexec("--abi", "none", program) == ALONE


@pytest.mark.parametrize("library", ["libmpi.so.12", "libmpi.so.40"])
def test_the_children_of_a_rank_keep_their_own_mpi(library, tmp_path):
    (tmp_path / "child").mkdir()
    child, rank = build_asker(tmp_path / "child", library), build_asker(tmp_path, "libmpich.so.12")
    assert sorted(output_under_mpiexec(rank, f"{child}; true").splitlines()) == (JOINED + ALONE).splitlines()
    # As another launcher that a rank runs would start it.
    assert output_under_mpiexec("env", "PMI_FD=9", child) == ALONE


def test_the_variables_of_a_launcher_that_started_mpiexec_do_not_count(tmp_path):
    assert output_under_mpiexec(build_asker(tmp_path, "libmpi.so.12"), env={"PMI_RANK": "0", "PMI_FD": "9"}) == JOINED


def test_an_mpiexec_that_a_rank_runs_makes_its_own_choice(tmp_path):
    program = build_asker(tmp_path, "libmpi.so.12")
    inner = f"{jobs.MPIEXEC} -n 2 {program} && {jobs.MPIEXEC} -n 2 --abi none {program}"
    job = jobs.mpiexec("-n", 1, program, inner)
    assert job.status == 0 and job.stdout == JOINED + ALONE + "Holdfast 1\n", job


@pytest.mark.parametrize("model, use", [("initial-exec", "touch()"), ("global-dynamic", "block[1]")])
def test_a_program_whose_libraries_need_much_static_tls_starts(model, use, tmp_path):
    library = build_library(tmp_path / "libbig.so", "__thread char block[1 << 20];\nint touch(void) { return *block; }",
                            f"-ftls-model={model}")
    program = build(tmp_path / "big", f"""#include <stdio.h>
#include <stdlib.h>
extern int touch(void);
extern __thread char block[];
int main(int argc, char **argv) {{ printf("%d %s %d\\n", {use}, argv[1], !getenv("GLIBC_TUNABLES")); }}""", library)
    assert output_under_mpiexec("nice", program, "word") == "0 word 1\n" * 2


@pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind is not installed")
def test_valgrind_finds_nothing_wrong_with_a_sound_program():
    assert output_under_mpiexec("valgrind", "--quiet", "--error-exitcode=9", "echo", "sound") == "sound\n" * 2


def test_the_option_names_the_abi_of_an_unknown_library(tmp_path):
    program = build_asker(tmp_path, "libvendor.so.3")
    assert output_under_mpiexec("--abi", "mpich", "env", program) == JOINED
    assert output_under_mpiexec("--abi", "mpich", "--pmix", program) == JOINED
    assert output_under_mpiexec("--abi", "openmpi", build_asker(tmp_path, "libother.so.1", "-DOPEN_MPI")) == JOINED
    job = jobs.mpiexec("-n", 1, "--abi", "lam", program)
    assert job.status == 2 and "mpich|openmpi|standard" in job.stderr, job


def test_libraries_are_swapped_from_a_folder_with_a_space(tmp_path):
    program = build_asker(tmp_path, "libmpi.so.12")
    for folder in ("bin", "lib"):
        shutil.copytree(jobs.BUILD / folder, tmp_path / "else where" / folder, symlinks=True)
    for options in [], ["--abi", "mpich"]:
        job = jobs.run(tmp_path / "else where" / "bin" / "mpiexec", "-n", 2, *options, program)
        assert job.stdout == JOINED and not job.stderr, job


def test_bash_runs_after_it_was_given_more_static_tls(tmp_path):
    (tmp_path / "big.c").write_text("_Thread_local char big[4096]; char *get(void) { return big; }")
    jobs.run("cc", "-shared", "-fPIC", "-ftls-model=initial-exec", "big.c", "-o", "big.so", cwd=tmp_path)
    job = jobs.mpiexec("-n", 1, "-x", f"LD_PRELOAD={tmp_path}/big.so", "bash", "-c",
                       "echo ${HOLDFAST_STATIC_TLS+again}")
    assert job.status == 0 and job.stdout == "again\n", job
