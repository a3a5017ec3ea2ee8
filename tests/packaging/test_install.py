"""make install, uninstall and dist, and the build systems that must find an installed tree after it was moved."""

import os
import re
import shlex
import subprocess
import tarfile

import pytest

from support import jobs

PROGRAM = """#include <mpi.h>
#include <stdio.h>
int main(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Init(NULL, NULL);
    MPI_Get_library_version(version, &length);
    printf("%.8s\\n", version);
    return MPI_Finalize();
}
"""
FORTRAN_PROGRAM = """use mpi_f08
character(MPI_MAX_LIBRARY_VERSION_STRING) :: version
call MPI_Init()
call MPI_Get_library_version(version, length)
print '(a8)', version
call MPI_Finalize()
end
"""
# These would reach the inner make, or choose another compiler than the wrappers'.
CLEAN = {"MAKEFLAGS": "", "MAKELEVEL": "", "CC": "cc", "CFLAGS": "", "DESTDIR": ""}


def make(*words):
    return jobs.run("make", "-C", jobs.ROOT, "-o", "all", f"BUILD={jobs.BUILD}", *words, env=CLEAN, umask=0o077)


def succeed(job):
    assert job.status == 0, job
    return job.stdout


def files_in(folder):
    return {str(each.relative_to(folder)) for each in folder.rglob("*") if each.is_symlink() or not each.is_dir()}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("trees")
    succeed(make("install", f"DESTDIR={root}/it's staged", "PREFIX=/opt/nowhere"))
    return (root / "it's staged/opt/nowhere").rename(root / "moved here")


class Project:
    def __init__(self, tree, folder):
        self.tree, self.folder = tree, folder
        # CMake and Meson drop a sanitized build's flags from what a wrapper says about linking.
        flags = succeed(jobs.run(tree / "bin" / "mpicc", "--showme:link"))
        self.link_flags = " ".join(re.findall(r"-fsanitize=\S+", flags))
        self.programs = {"from_c": "main.c", "from_cxx": "main.cc"}
        (folder / "main.c").write_text(PROGRAM)
        (folder / "main.cc").write_text(PROGRAM)
        self.has_fortran = (tree / "bin" / "mpifort").exists()
        if self.has_fortran:
            self.programs["from_fortran"] = "main.f90"
            (folder / "main.f90").write_text(FORTRAN_PROGRAM)

    def run(self, *command, **env):
        env = {**CLEAN, "PATH": f"{self.tree}/bin:{os.environ['PATH']}", "LDFLAGS": self.link_flags, **env}
        return succeed(jobs.run(*command, cwd=self.folder, env=env))

    def check(self, *programs):
        for program in programs:
            assert f"{self.tree}/lib/" in self.run("ldd", program)
            assert self.run("mpiexec", "-n", 2, f"./{program}") == "Holdfast\n" * 2


@pytest.fixture
def project(tree, tmp_path):
    return Project(tree, tmp_path)


def test_the_tree_is_whole_and_open_to_all(tree):
    assert {"bin/holdfastd", "bin/mpirun", "lib/mpich/libmpi.so.12", "lib/systemd/system/holdfastd.service",
            "lib/python/holdfast/pool.py", "share/man/man8/holdfastd.8", "share/doc/holdfast/docs/installing.md",
            "share/holdfast/examples/demo.sh", "share/holdfast/proto/control.proto"} <= files_in(tree)
    assert all(each.stat().st_mode & 0o26 == 0o4 for each in tree.rglob("*"))
    assert not any(b"/opt/nowhere" in (tree / each).read_bytes() for each in files_in(tree))


def test_cmake_finds_it(project):
    languages = dict(zip(["C", "CXX", "Fortran"], project.programs.items()))
    (project.folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.13)\nproject(trial {' '.join(languages)})\nfind_package(MPI 5.0 REQUIRED)\n"
        + "".join(f"add_executable({name} {source})\ntarget_link_libraries({name} MPI::MPI_{language})\n"
                  for language, (name, source) in languages.items()))
    project.run("cmake", ".")
    project.run("cmake", "--build", ".")
    project.check(*project.programs)


def test_meson_finds_it(project):
    languages = dict(zip(["c", "cpp", "fortran"], project.programs.items()))
    (project.folder / "meson.build").write_text(
        f"project('trial', {list(languages)})\n"
        + "".join(f"executable('{name}', '{source}', dependencies: dependency('mpi', language: '{language}'))\n"
                  for language, (name, source) in languages.items()))
    # An older Meson would prefer an installed Open MPI's pkg-config file to any wrapper.
    project.run("meson", "setup", "out", PKG_CONFIG_LIBDIR="/nonexistent")
    project.run("meson", "compile", "-C", "out")
    project.check(*(f"out/{name}" for name in project.programs))


def test_autoconf_finds_it(project):
    (project.folder / "configure.ac").write_text(
        "AC_INIT([trial], [1])\nAC_PROG_CC([mpicc])\nAC_CHECK_HEADER([mpi.h], [], [AC_MSG_ERROR([no header])])\n"
        "AC_CHECK_FUNC([MPI_Init], [], [AC_MSG_ERROR([no library])])\n$CC main.c -o from_c\n")
    project.run("autoconf")
    project.run("./configure", CC="")
    project.check("from_c")


def test_pkg_config_finds_it(project):
    builds = [("cc", "holdfast", "from_c"), ("c++", "mpi-cxx", "from_cxx"), ("gfortran", "mpi-fort", "from_fortran")]
    for compiler, package, name in builds[:len(project.programs)]:
        flags = project.run("pkg-config", "--cflags", "--libs", package,
                            PKG_CONFIG_PATH=f"{project.tree}/lib/pkgconfig")
        project.run(compiler, project.programs[name], *shlex.split(flags), "-o", name)
    project.check(*project.programs)


def test_an_upgrade_and_an_uninstall_touch_only_our_files(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "mpicc").write_text("another MPI's")
    refused = make("install", f"PREFIX={tmp_path}")
    assert refused.status and f"{tmp_path}/bin/mpicc is there already" in refused.stderr, refused
    assert files_in(tmp_path) == {"bin/mpicc"}

    (tmp_path / "bin" / "mpicc").rename(tmp_path / "bin" / "theirs")
    succeed(make("install", f"PREFIX={tmp_path}"))
    installed = files_in(tmp_path)
    (tmp_path / "lib" / "outdated").touch()
    with (tmp_path / "share/holdfast/installed-files").open("a") as listing:
        listing.write("lib/outdated\n")
    succeed(make("install", f"PREFIX={tmp_path}"))
    assert files_in(tmp_path) == installed

    succeed(make("uninstall", f"PREFIX={tmp_path}"))
    assert files_in(tmp_path) == {"bin/theirs"} and not list(tmp_path.glob("*/*/"))[1:]
    again = make("uninstall", f"PREFIX={tmp_path}")
    assert again.status and "not installed" in again.stderr, again


def test_a_tarball_makes_the_same_tarball(tmp_path):
    def pack(source, folder):
        subprocess.run(["make", "-s", "-C", source, "dist", f"BUILD={folder}"], check=True, timeout=jobs.TIME_LIMIT_S,
                       env={**os.environ, **CLEAN})
        with tarfile.open(*folder.glob("*.tar.gz")) as archive:
            archive.extractall(folder)
        return next(folder.glob("*/Makefile")).parent

    first = pack(jobs.ROOT, tmp_path / "first")
    assert re.fullmatch(r"holdfast-\d+\.\d+\.\d+", first.name) and "include/mpi.h" in files_in(first)
    assert files_in(pack(first, tmp_path / "second")) == files_in(first)
