"""Peers that a daemon must drop and log, without harm to itself."""

import socket
import struct
import subprocess

from support import jobs
from support.standing import PORT, Cluster, write_key


def frame(data):
    return struct.pack("<I", len(data)) + data


def hello(version):
    member = b"\x09" + struct.pack("<Q", 7) + b"\x12\x01x"
    return frame(bytes([0x08, version, 0x12, len(member)]) + member)


def send_with_key(cluster, data):
    """Returns when the daemon has closed the connection."""
    command = ["openssl", "s_client", "-quiet", "-tls1_3", "-ciphersuites", "TLS_AES_128_GCM_SHA256", "-psk_identity",
               "holdfast", "-psk", cluster.key.read_text().split()[1], "-connect", cluster[0].endpoint]
    subprocess.run(command, input=data, capture_output=True, timeout=60)


def still_serves(daemon):
    return jobs.mpiexec("-n", 1, "printenv", "HOLDFAST_NODE", env=daemon.env).stdout == f"{daemon.name}\n"


def test_bad_frames_and_stalls():
    with Cluster(1, node_timeout=0.5) as cluster, socket.create_connection((cluster[0].address, PORT), 60) as silent:
        daemon = cluster[0]
        with socket.create_connection((daemon.address, PORT), 60) as browser:
            browser.sendall(b"GET / HTTP/1.1\r\n\r\n")
            daemon.wait_for("which does not have this daemon's key")
        for data, offence in [(hello(9), "speaks version 9 of the daemons' protocol, and this daemon version 2"),
                              (frame(b"\x08\x02"), "did not say who it is"),
                              (b"\xff\xff\xff\x7f", "sent an oversized or malformed frame"),
                              (hello(2) + frame(b"\xff\xff\xff"), "sent an oversized or malformed frame"),
                              (hello(2) + frame(b"never whole")[:-1], "stalled in the middle of a frame")]:
            send_with_key(cluster, data)
            daemon.wait_for(offence)
        assert silent.recv(1) == b""
        daemon.wait_for("stalled before it had said who it is")
        assert still_serves(daemon)


def test_a_daemon_with_another_key_or_another_clusters_state_stays_out():
    with Cluster(2, start=False) as cluster:
        member = cluster[0].start(join=False).wait_until_running()
        other = cluster[1].start("--key", write_key(cluster.folder / "other"), join=[member])
        other.wait_for(f"cannot reach {member.address} port {PORT}: it has another key")
        member.wait_for("which does not have this daemon's key")
        other.stop().start(join=False).wait_until_running().stop()
        other.start(join=[member]).wait_for("node0 is in another cluster")
        assert "node1" not in member.log and "running" not in other.log and still_serves(member)


def test_a_name_that_is_taken_is_refused():
    with Cluster(2, node_timeout=0.3, start=False) as cluster:
        member = cluster[0].start(join=False).wait_until_running()
        job = cluster[1].start("--name", "NODE0", join=[member]).job.wait()
        assert job.status == 1 and "the cluster has a running node of this name" in job.stderr, job
        assert still_serves(member)
