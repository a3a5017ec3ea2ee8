"""Long writes and restores show their progress on a terminal."""

import os
import pty
import re

import pytest

from support import jobs
from support.driven import MIB, Driven, versions_on_disk

# Holds each process to 4 MiB a second.
SLOW_DISK = """
#include <sys/syscall.h>
#include <unistd.h>
#define SLOW(name, data) ssize_t name(int fd, data *bytes, size_t size, off_t at) \\
    { usleep(size / 4); return syscall(SYS_##name##64, fd, bytes, size, at); }
SLOW(pread, void)
SLOW(pwrite, const void)
"""


@pytest.mark.skipif(jobs.is_sanitized(), reason="AddressSanitizer must be the first library")
def test_a_terminal_is_told_how_far_they_have_got(tmp_path):
    (tmp_path / "slow.c").write_text(SLOW_DISK)
    assert jobs.run("cc", "-shared", "-fPIC", "slow.c", "-o", "slow.so", cwd=tmp_path).status == 0
    terminal, device = pty.openpty()
    for restored in 0, 1:
        with Driven(tmp_path, 1, 12 * MIB, "--checkpoint-dir", tmp_path / "saved", stderr=device,
                    env={"LD_PRELOAD": str(tmp_path / "slow.so")}) as job:
            assert job.restored == restored
            if not restored:
                job.do("whole")
                jobs.wait_until(lambda: versions_on_disk(tmp_path / "saved"), "the version on disk")
            job.end()
    os.write(device, b"end")
    shown = ""
    while not shown.endswith("end"):
        shown += os.read(terminal, 4096).decode()
    os.close(terminal)
    os.close(device)
    for doing in "writing to", "restoring from":
        assert re.search(f"{doing} the checkpoint directory: [1-9][0-9]?% of 12 MiB", shown), shown
