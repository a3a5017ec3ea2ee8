"""Runs the C tests' RUN lines in an emulated guest, where pytest itself would be too slow."""

import re
import shlex

from support import guest, jobs

# Root may read any process, unless it gives that right up.
YAMA = "echo 1 >/proc/sys/kernel/yama/ptrace_scope\n"
WITHOUT_PTRACE = "setpriv --bounding-set -sys_ptrace"
MOST_RANKS = 16
# These are too large for an emulator, or count processor time.
UNSUITED = re.compile(r"scale/|huge|many\.c|idle\.c")


def runs_of(*patterns, needing=""):
    """The mpiexec options, program and arguments of the RUN lines that contain `needing`, and suit an emulator."""
    for source in sorted(path for pattern in patterns for path in (jobs.ROOT / "tests").glob(pattern)):
        for line in re.findall(f"^// RUN: (.*{needing}.*)$", source.read_text(), re.MULTILINE):
            options, _, arguments = re.sub(r" => \d+$", "", line).partition(" -- ")
            program = jobs.program(str(source.relative_to(jobs.ROOT / "tests").with_suffix("")))
            if sum(map(int, re.findall(r"-n (\d+)", options))) <= MOST_RANKS and not UNSUITED.search(str(source)):
                yield options, program, arguments


def command_for(options, program, arguments):
    settings = [word for word in options.split() if re.match(r"[A-Z_]+=", word)]
    # This test opens its own program for writing, which the guest's read-only view would refuse for another reason.
    copying, program = (f"cp {program} /run/copy &&", "/run/copy") if "error_classes" in program else ("", program)
    return " ".join([copying, "env", *settings, WITHOUT_PTRACE, "timeout 200", str(jobs.MPIEXEC), "--node-timeout 60",
                     *(word for word in options.split() if word not in settings), program, arguments])


def check_in_guest(folder, setup, runs, modules=(), programs=()):
    """A run passes if it says that it has finished, and exits with 0. One of `programs` need only exit with 0. Yama
    keeps ranks from reading each other's memory."""
    commands = [f"{command} >/run/said 2>&1 </dev/null && grep -q finished /run/said"
                for command in dict.fromkeys(command_for(*run) for run in runs)]
    commands += [f"CK_TIMEOUT_MULTIPLIER=30 {program} >/run/said 2>&1" for program in programs]
    script = YAMA + setup + "cd /var/tmp\n" + "".join(
        f"{each} && echo ran || {{ echo failed: {shlex.quote(each)}; tail /run/said; }}\n" for each in commands)
    # With fixed addresses, the emulator translates a library's code once, and not for each process.
    with guest.Guest(folder, script, modules=modules).boot(processors=2, kernel_options="norandmaps") as machine:
        said = machine.wait(120 * len(commands) + 300).stdout
        assert len(re.findall(r"ran\s*$", said, re.MULTILINE)) == len(commands) > 0, said
        print(f"{len(commands)} runs")
