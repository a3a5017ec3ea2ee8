"""Snapshots need no privilege, and stay their user's own."""

import os
import pwd
import shutil

import pytest

from support import holdfast, jobs, unchanged
from support.standing import Cluster
from support.unchanged import SUSPENDED, Scene, needs_snapshots

pytestmark = [needs_snapshots, pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")]


def as_user(name):
    account = pwd.getpwnam(name)
    return ["setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups"]


def test_an_ordinary_user_rolls_back_suspends_and_resumes():
    with Cluster(3, slots=2) as cluster:
        # The build may be where only root can go.
        folder = cluster.folder
        for part in "bin", "lib":
            shutil.copytree(jobs.BUILD / part, folder / part, symlinks=True)
        scene = Scene(folder, 300, 5000, "files", "windows", "threads", "helper",
                      program=shutil.copy(unchanged.PROGRAM, folder / "bin"))
        scene.saved.mkdir()
        for own in scene.work, scene.saved:
            shutil.chown(own, "nobody")
        owner, other = (holdfast.Client(as_user(name), cluster[0].socket, str(folder / "bin/holdfast"))
                        for name in ("nobody", "daemon"))
        mpiexec = [*as_user("nobody"), "env", f"LD_LIBRARY_PATH={folder}/lib", folder / "bin/mpiexec"]
        with jobs.Job([*mpiexec, "-n", 4, "--on-failure", "rollback", "--checkpoint-dir", scene.saved, *scene.command],
                      cwd=scene.work, env=cluster[0].env) as first:
            first.wait_for_output("step 5:")
            assert other.refusal("snapshot", owner.json("jobs")[0]["id"])
            owner.text("snapshot")
            first.wait_for_output("step", first.stdout.count("step") + 15)
            cluster[1].kill()
            first.wait_for_output("step", first.stdout.count("step") + 15)
            owner.text("suspend", "unchanged")
            assert first.wait().status == SUSPENDED and "rolling the job back" in first.stderr, first
        stolen = jobs.run(*as_user("daemon"), folder / "bin/mpiexec", "--resume", scene.saved, cwd=folder)
        assert stolen.status == 2 and "Permission denied" in stolen.stderr, stolen
        scene.check(first, jobs.run(*mpiexec, "--resume", scene.saved, cwd=scene.work))
