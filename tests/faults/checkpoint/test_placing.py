"""Where copies and shards go, what they cost, and how they are handed over."""

import itertools
import os
import signal

import pytest

from support import agent, holdfast, jobs, standing
from support.driven import MIB, Driven, bytes_held

SMALL, LARGE = 4000, 3 * MIB + 4000
PARITY = ["--virtual-nodes", 6, "--checkpoint-parity", "4+2"]


def lose(job, *ranks):
    """Kills the ranks' daemons, so that none can help the others, and returns the version that the job resumes from."""
    daemons = [job.daemons[rank] for rank in ranks]
    agent.send_signal(daemons, signal.SIGSTOP)
    agent.send_signal(daemons, signal.SIGKILL)
    return job.wait_for_start()


def wait_for_copies(client, count):
    client.until(lambda listed: listed[0]["checkpoint_copies"] == count, "jobs")


@pytest.mark.parametrize("pair", itertools.combinations(range(6), 2), ids=str)
def test_with_parity_any_two_of_six_nodes_are_lost_at_once(pair, tmp_path):
    with Driven(tmp_path, 6, LARGE, *PARITY) as job:
        assert job.do("whole", "sparse") == 2 == lose(job, *pair)
        assert job.do("sparse", "restore") == 3
        job.end()


@pytest.mark.parametrize("size", [0, SMALL, 33000, LARGE])
def test_lost_shards_are_made_again_on_spare_nodes(size, tmp_path):
    with Driven(tmp_path, 7, size, "--virtual-nodes", 7, "--checkpoint-parity", "3+1", "--retry-hosts", "never") as job:
        job.do("whole")
        for rank in (2, 4, 6):
            assert lose(job, rank) == 1
            wait_for_copies(job.client(), 2)
        job.end()


def test_three_losses_are_too_many_for_two_parity_shards_unless_the_disk_has_the_version(tmp_path):
    with Driven(tmp_path, 6, LARGE, "--virtual-nodes", 7, *PARITY[2:], "--checkpoint-dir", tmp_path / "saved") as job:
        job.do("whole")
        jobs.wait_until(lambda: list(tmp_path.glob("saved/state/1-" + "?" * 16)), "the version on disk")
        assert lose(job, 1, 2, 3) == 1 and "resuming from version 1" in job.stderr, job
        job.end()


def test_at_rest_parity_takes_little_more_than_half_the_state(tmp_path):
    with Driven(tmp_path, 6, 8 * MIB, *PARITY) as job:
        job.do("whole", "whole", "sparse")
        jobs.wait_until(lambda: sum(map(bytes_held, job.daemons)) <= 1.55 * 6 * 8 * MIB,
                        lambda: f"less than {sum(map(bytes_held, job.daemons))} bytes")
        job.end()


def test_unchanged_pages_take_no_room_and_deleting_frees_the_rest(tmp_path):
    with Driven(tmp_path, 2, 16 * MIB, "--virtual-nodes", 2) as job:
        assert job.do("whole", "sparse", "sparse", "sparse", "restore") == 4
        jobs.wait_until(lambda: 2 * 16 * MIB < bytes_held(job.daemons[0]) < 2.1 * 16 * MIB, "one version and its copy")
        assert job.do("delete", "restore") == 0
        jobs.wait_until(lambda: not sum(map(bytes_held, job.daemons)), "the memory to be freed")
        assert job.do("whole") == 1
        job.end()


def test_one_connection_carries_all_parts(tmp_path):
    def threads():
        return set(os.listdir(f"/proc/{job.daemons[0]}/task"))

    with Driven(tmp_path, 12, MIB, "--virtual-nodes", 2) as job:
        before = threads()
        job.do("whole")
        first = threads()
        job.do("whole", "whole")
        # One for each direction.
        assert len(first - before) == 2 and threads() == first
        job.end()


def test_without_racks_neighbours_can_be_lost_at_once(tmp_path):
    with Driven(tmp_path, 6, LARGE, "--virtual-nodes", 6) as job:
        assert job.do("whole") == lose(job, 2, 3)
        job.end()


def test_a_part_that_the_program_overwrote_is_fetched_again(tmp_path):
    with Driven(tmp_path, 2, LARGE, "--virtual-nodes", 2, "--checkpoint-dir", tmp_path / "saved") as job:
        job.do("whole")
        jobs.wait_until(lambda: list(tmp_path.glob("saved/state/1-" + "?" * 16)), "the version on disk")
        assert job.do("scribble", "restore") == 1
        job.end()


def on_cluster(cluster, tmp_path, size, *options):
    return Driven(tmp_path, len(cluster), size, "--map-by", "node", *options, env=cluster[0].env)


def test_a_whole_rack_can_be_lost(tmp_path):
    with standing.Cluster(6, start=False) as cluster:
        # Nodes 1 and 4 would otherwise hold each other's copies.
        for daemon, rack in zip(cluster.daemons, "abcabc"):
            daemon.start("--rack", rack)
        cluster.wait_until_formed()
        with on_cluster(cluster, tmp_path, LARGE) as job:
            assert job.do("whole") == lose(job, 1, 4)
            job.end()


@pytest.mark.parametrize("size", [SMALL, 20 * MIB])
@pytest.mark.parametrize("keeping", ["--checkpoint-copies=1", "--checkpoint-copies=2", "--checkpoint-parity=3+1"])
@pytest.mark.parametrize("way", ["stop", "evict"])
def test_nodes_that_leave_on_purpose_hand_over_what_they_hold(way, keeping, size, tmp_path):
    with standing.Cluster(6) as cluster, on_cluster(cluster, tmp_path, size, *keeping.split("=")) as job:
        job.do("whole")
        client = holdfast.Client(socket=cluster[0].socket)
        if way == "evict":
            client.text("drain", "node1,node4")
            client.text("evict", "node1,node4")
        else:
            agent.send_signal([cluster[index].job.process.pid for index in (1, 4)], signal.SIGTERM)
            assert [cluster[index].job.wait().status for index in (1, 4)] == [0, 0]
        client.until(lambda ranks: all(rank["node"] not in ("node1", "node4") for rank in ranks), "ranks")
        assert job.do("restore") == 1
        job.end()
        assert not any("taken over" in daemon.log for daemon in cluster.daemons)


def test_a_node_that_took_over_a_second_shard_counts_once(tmp_path):
    with standing.Cluster(6) as cluster, on_cluster(cluster, tmp_path, LARGE, *PARITY[2:]) as job:
        job.do("whole")
        client = holdfast.Client(socket=cluster[0].socket)
        wait_for_copies(client, 3)
        cluster[3].stop()
        assert job.wait_for_start() == 1
        wait_for_copies(client, 2)
        job.end()
