"""Flags, config files, key files and state files."""

import pytest

from support import jobs
from support.standing import HOLDFASTD, Cluster

CLEAN = "name = n1\nlisten = 10.0.0.1:7000\njoin = a:7000,[fd00::2]:7001\nkey = my key\nslots = 8\nnode-timeout = 0.5\n"


def show(folder, text, *words):
    (folder / "conf").write_bytes(text.encode())
    return jobs.run(HOLDFASTD, "--config", folder / "conf", "--show-config", *words)


def test_a_config_file_gives_what_the_flags_give_and_they_override_it(tmp_path):
    flags = jobs.run(HOLDFASTD, "--name", "n1", "--listen=10.0.0.1:7000", "--join", "a:7000,[fd00::2]:7001", "--key",
                     "my key", "--slots", 8, "--node-timeout", "500ms", "--show-config", cwd=tmp_path).stdout
    assert f'join = a:7000\njoin = [fd00::2]:7001\nkey = "{tmp_path}/my key"\n' in flags and "slots = 8\n" in flags
    assert show(tmp_path, CLEAN).stdout == flags == show(tmp_path, flags).stdout
    assert show(tmp_path, CLEAN, "--slots", 0).stdout == flags.replace("slots = 8", "slots = 0")


@pytest.mark.parametrize("text", [
    "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
    CLEAN.replace("\n", "\r"),
    "# about\n\n[holdfastd]\n; more\n" + CLEAN.replace("\n", "  # why\n\t "),
    CLEAN.replace(" = ", "=").replace("name", "NAME").replace("node-timeout", "Node_Timeout"),
    CLEAN.replace(" = ", ": ").replace("my key", '"my key" # quoted').replace(",", ", "),
    "--" + CLEAN.replace(" = ", "\t").replace("\n", "\n--").removesuffix("--"),
    CLEAN.replace(" = ", "\u00a0=\u00a0").replace("my key", "\u201cmy key\u201d").replace("0.5", "500 ms"),
    CLEAN.replace(",", "\njoin = "),
])
def test_config_files_as_people_type_them(text, tmp_path):
    job = show(tmp_path, text)
    assert job.status == 0 and job.stdout == show(tmp_path, CLEAN).stdout, job


@pytest.mark.parametrize("line, cause", [
    ("slot = 4", "there is no setting 'slot'"), ("slots = -1", "slots must be a number"), ("slots", "needs a value"),
    ("node-timeout = 0,5", "must be a time"), ("node-timeout = nan", "must be a time"), ("name = b", "set twice"),
    ("listen = a:99999", "must be ADDR:PORT"), ("listen = 10.0.0.300", "must be ADDR:PORT"), ("join = [::1", "a list"),
    ('key = "open', "quotes"), ("force = yes", "command line"), ("socket = /" + "s" * 120, "107 bytes")])
def test_a_bad_line_is_named(line, cause, tmp_path):
    job = show(tmp_path, f"name = a\n\n{line}\n")
    assert job.status == 2 and f"{tmp_path}/conf:3: " in job.stderr and cause in job.stderr, job


@pytest.mark.parametrize("data, cause", [(CLEAN.encode("utf-16"), "save it as UTF-8"), (b"#" * 2**20 + b"\n", "1 MiB")],
                         ids=["UTF-16", "long"])
def test_a_config_file_that_is_not_short_text_is_refused(data, cause, tmp_path):
    (tmp_path / "conf").write_bytes(data)
    job = jobs.run(HOLDFASTD, "--config", tmp_path / "conf", "--show-config")
    assert job.status == 2 and job.stderr.startswith(f"holdfastd: {tmp_path}/conf") and cause in job.stderr, job


@pytest.mark.parametrize("words, cause", [(["--nmae", "a"], "no option '--nmae'"), (["--key"], "--key needs a value"),
                                          (["--name", "a,b"], "letters"), (["--config", "/"], "cannot read /")])
def test_a_bad_command_line(words, cause):
    job = jobs.run(HOLDFASTD, "--show-config", *words)
    assert job.status == 2 and cause in job.stderr, job


def refusal(daemon, *options):
    job = daemon.start(*options, join=False).job.wait()
    assert job.status == 1, job
    return job.stderr


def test_key_files():
    with Cluster(1, start=False) as cluster:
        good = cluster.key.read_text()
        for mode in 0o640, 0o604, 0o602:
            cluster.key.chmod(mode)
            assert f"other users can read or change the key file {cluster.key}" in refusal(cluster[0])
        cluster.key.chmod(0o600)
        for text, cause in [("", "not a key file"), (good[:-3], "not a key file"), (good + "x", "not a key file"),
                            (good.replace("-1 ", "-2 "), "has format 2")]:
            cluster.key.write_text(text)
            assert cause in refusal(cluster[0])
        cluster.key.write_text(good.replace("\n", " \r\n\r\n"))
        cluster[0].start(join=False).wait_until_running()


def test_a_second_daemon_takes_nothing_from_the_first():
    with Cluster(2, start=False) as cluster:
        first, second = cluster[0].start(join=False).wait_until_running(), cluster[1]
        assert "another daemon is using the state folder" in refusal(second, "--state-dir", first.state)
        assert "another daemon is serving" in refusal(second, "--socket", first.socket)
        assert "Address already in use" in refusal(second, "--listen", first.endpoint)
        assert "a file is in the way" in refusal(second, "--socket", cluster.key)
        assert first.socket.is_socket() and cluster.key.exists() and first.job.status is None


def test_a_damaged_or_newer_state_file_is_refused_and_left_alone():
    with Cluster(1) as cluster:
        path = cluster[0].stop().state / "cluster"
        good = path.read_bytes()
        for data, cause in [(good[:-1], "is damaged"), (good[:-1] + b"\xff", "is damaged"), (b"", "is damaged"),
                            (good.replace(b"state 1 ", b"state 2 "), "has format 2, and this release reads format 1")]:
            path.write_bytes(data)
            assert f"{path} {cause}" in refusal(cluster[0]) and path.read_bytes() == data
