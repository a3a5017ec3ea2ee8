"""mpif.h, the modules and mpifort."""

import re
import shutil
import subprocess

import pytest

from support import jobs

BIN = jobs.BUILD / "bin"
pytestmark = pytest.mark.skipif(not (BIN / "mpifort").exists(), reason="there is no Fortran compiler")


@pytest.mark.parametrize("program, ranks, options", [
    ("bindings/include_file", 3, []),
    ("as-mpich/bindings/include_file", 3, []),
    ("as-openmpi/bindings/include_file", 3, []),
    ("bindings/module", 3, []),
    ("bindings/f08", 3, []),
    ("bindings/corners", 1, []),
    ("bindings/sections", 2, []),
    ("bindings/shared_sections", 2, []),
    ("bindings/shared_sections", 2, ["--virtual-nodes", 2]),
    ("bindings/survive", 3, ["--on-failure", "continue"]),
])
def test_program(program, ranks, options, tmp_path):
    job = jobs.mpiexec("-n", ranks, *options, jobs.program(program), cwd=tmp_path)
    assert job.status == 0 and job.stdout == "finished\n" * ranks, job


def test_every_procedure_of_the_modules_is_exported():
    source = (jobs.BUILD / "gen" / "fortran" / "modules.f90").read_text()
    source = re.sub(r"abstract interface.*?end interface", "", source, flags=re.DOTALL)
    declared = {name.lower() + "_" for name in re.findall(r"^(?:subroutine|function) (\w+)", source, re.MULTILINE)}
    exported = subprocess.run(["nm", "--dynamic", "--defined-only", jobs.BUILD / "lib" / "libmpifort_abi.so.1"],
                              check=True, capture_output=True, text=True, timeout=jobs.TIME_LIMIT_S).stdout.split()
    assert {"mpi_send_", "pmpi_send_c_f08ts_", "mpix_comm_repair_f08_"} <= declared
    assert declared - set(exported) == set()


def test_mpif90_works_from_a_tree_that_was_moved(tmp_path):
    tree = tmp_path / "else where"
    for folder in ("bin", "lib", "include"):
        shutil.copytree(jobs.BUILD / folder, tree / folder, symlinks=True)
    (tmp_path / "free.f90").write_text("include 'mpif.h'\ncall MPI_Init(i)\ncall MPI_Comm_size(MPI_COMM_WORLD, n, i)\n"
                                       "print '(i0)', n\ncall MPI_Finalize(i)\nend\n")
    job = jobs.run(tree / "bin" / "mpif90", "-Wall", "-std=f2008", "free.f90", "-o", "free", cwd=tmp_path)
    assert job.status == 0 and not job.stderr, job
    assert jobs.run(tree / "bin" / "mpiexec", "-n", 2, "./free", cwd=tmp_path).stdout == "2\n2\n"


@pytest.mark.parametrize("module, call", [("mpi", "MPI_Barrier(MPI_COMM_WORLD)"), ("mpi_f08", "MPI_Barrier(MPI_SUM)")])
def test_the_modules_catch_a_wrong_call(module, call, tmp_path):
    (tmp_path / "wrong.f90").write_text(f"use {module}\ncall {call}\nend\n")
    job = jobs.run(BIN / "mpifort", "-c", "wrong.f90", cwd=tmp_path)
    assert job.status and "wrong.f90:2" in job.stderr, job


PRIVATE_MODULE = """subroutine use_constants() bind(c)
{binding}
integer :: total, error, before
integer(MPI_ADDRESS_KIND) :: address
total = 1
before = {tag}
call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
call MPI_Get_address(MPI_BOTTOM, address, error)
call MPI_Recv(total, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
print '(i0, 1x, i0, 1x, l1)', total, address, before == {tag}
end
"""
LOADER = """#include <dlfcn.h>
int main(int argc, char **argv) {
    void *module = 0;
    for (int i = 1; i < argc; i++) {
        module = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
        if (i == 1) ((int (*)(void *, void *))dlsym(module, "MPI_Init"))(0, 0);
        ((void (*)(void))dlsym(module, "use_constants"))();
    }
    return ((int (*)(void))dlsym(module, "MPI_Finalize"))();
}
"""


@pytest.mark.parametrize("abi, binding, linking", [
    ("standard", "use mpi_f08", "with ours"), ("standard", "use mpi", "hidden"),
    ("standard", "include 'mpif.h'", "with another"), ("mpich", "include 'mpif.h'", "with another")])
def test_privately_loaded_modules_share_the_special_arguments(abi, binding, linking, tmp_path):
    def run(*command):
        job = jobs.run(*command, cwd=tmp_path)
        assert job.status == 0, job
        return job.stdout

    field = "%MPI_TAG" if "f08" in binding else "(MPI_TAG)"
    (tmp_path / "module.f90").write_text(PRIVATE_MODULE.format(binding=binding, tag="MPI_STATUS_IGNORE" + field))
    (tmp_path / "loader.c").write_text(LOADER)
    (tmp_path / "exports").write_text("{ global: use_constants; local: *; };")
    library = jobs.BUILD / "lib" / ("mpich/libmpifort.so.12" if abi == "mpich" else "libmpifort_abi.so.1")
    include = jobs.BUILD / ("gen/mpich/include" if abi == "mpich" else "include")
    flags = [f"-I{include}", f"-Wl,--no-as-needed,-rpath,{library.parent}"]
    if linking == "with another":
        # Linked with a library that does not define the COMMON blocks, a module has its own.
        run("cc", "-shared", "-xc", "/dev/null", f"-Wl,-soname,{library.name}", "-o", library := tmp_path / "empty.so")
    if linking == "hidden":
        flags.append("-Wl,--version-script=exports")
    compiler = run(BIN / "mpifort", "--showme:command").split()
    run(*compiler, "-w", "-fallow-argument-mismatch", "-shared", "-fPIC", "module.f90", *flags, library, "-o", "1.so")
    for name in "2.so", "3.so":
        shutil.copy(tmp_path / "1.so", tmp_path / name)
    run("cc", *re.findall(r"-fsanitize=\S+", run(BIN / "mpicc", "-show")), "loader.c", "-o", "loader")
    assert run(jobs.MPIEXEC, "-n", 2, "./loader", "./1.so", "./2.so", "./3.so") == "2 0 T\n" * 6
