"""mpicc and mpicxx."""

import shlex
import shutil

from support import jobs

BIN = jobs.BUILD / "bin"
C_SOURCE = """#include <mpi.h>
#include <mpi-ext.h>
#include <stdio.h>
int main(void)
{
    int flag = 1;
    MPI_Init(NULL, NULL);
    MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
    printf("%s %d\\n", GREETING, flag);
    return MPI_Finalize();
}
"""
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", '-DGREETING="it\'s $HOME"']


def succeed(*command, **options):
    job = jobs.run(*command, **options)
    assert job.status == 0 and not job.stderr, job
    return job.stdout


def test_mpicc_compiles_and_links_in_separate_steps(tmp_path):
    (tmp_path / "my program.c").write_text(C_SOURCE)
    succeed(BIN / "mpicc", "-std=c99", *STRICT, "-c", "my program.c", cwd=tmp_path)
    succeed(BIN / "mpicc", "my program.o", "-o", "greet", cwd=tmp_path)
    assert succeed(jobs.MPIEXEC, "-n", 2, "greet", cwd=tmp_path) == "it's $HOME 1\n" * 2


def test_mpicxx_works_from_a_tree_that_was_moved(tmp_path):
    tree = tmp_path / "else where"
    for folder in ("bin", "lib", "include"):
        shutil.copytree(jobs.BUILD / folder, tree / folder, symlinks=True)
    (tmp_path / "greet.cc").write_text(f"#include <new>\n{C_SOURCE}")
    succeed(tree / "bin" / "mpicxx", *STRICT, "greet.cc", "-o", "greet", cwd=tmp_path)
    assert f"{tree}/lib/libmpi_abi.so.1" in succeed("ldd", tmp_path / "greet")
    assert succeed(tree / "bin" / "mpiexec", "-n", 2, "./greet", cwd=tmp_path) == "it's $HOME 1\n" * 2


def test_show_prints_a_command_that_a_shell_reads_back():
    words = shlex.split(succeed(BIN / "mpicc", "-show", "it's here.c", env={"HOLDFAST_CC": "ccache clang"}))
    assert words[:2] == ["ccache", "clang"] and "it's here.c" in words and words[-1] == "-lmpi_abi"
    assert "-lmpi_abi" not in succeed(BIN / "mpicc", "-show", "-c", "a.c")


def test_a_compiler_error_is_passed_on(tmp_path):
    job = jobs.run(BIN / "mpicc", "absent.c", cwd=tmp_path)
    assert job.status and "absent.c" in job.stderr, job


def test_the_questions_of_build_systems_are_answered():
    def ask(question):
        return shlex.split(succeed(BIN / "mpicc", question))

    assert ask("--showme:incdirs") == [str(jobs.BUILD / "include")] and ask("-showme:libs") == ["mpi_abi"]
    assert ask("-showme:compile") == ask("-show-compile-info") == ask("-compile-info")[1:]
    assert ask("-link_info") == ask("-show") and ask("--showme:link")[-3:] == ask("-show")[-3:]
    for unknown in ("--showme:everything", "--cray-print-opts=cflags"):
        job = jobs.run(BIN / "mpicc", unknown)
        assert job.status and not job.stdout, job
