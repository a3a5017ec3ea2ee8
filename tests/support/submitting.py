"""Running jobs on the clusters of support/standing.py."""

from support import control, jobs

WHERE = "echo $HOLDFAST_RANK $HOLDFAST_NODE"
IDLE = ["sleep", 1000]


def start(daemon, *words, **options):
    if "--detach" in words:
        options.setdefault("cwd", daemon.cluster.folder)  # for its output file
    return jobs.Job(daemon.command(jobs.MPIEXEC, *words), env=daemon.env, **options)


def run(daemon, *words, **options):
    return jobs.run(*daemon.command(jobs.MPIEXEC, *words), env=daemon.env, **options)


def job_id(submission):
    assert submission.wait().status == 0 and not submission.stderr, submission
    return int(submission.stdout, 16)


def detach(daemon, *words, **options):
    """The job's ranks have no marker of their own, so they end with the cluster."""
    marker = f"{jobs.MARKER}={daemon.job.marker}"
    with start(daemon, "--detach", "-genv", marker, *words, **options) as submission:
        return job_id(submission)


def ask(daemon, method, *arguments, uid=None, **options):
    with control.Client(daemon.socket, uid) as client:
        return getattr(client, method)(*arguments, **options)


def wait_for_log(daemon, job, text, count=1):
    return jobs.wait_until(lambda: (log := ask(daemon, "logs", job)).count(text) >= count and log, f"'{text}'", 60)


def places(text):
    """From lines of WHERE: the last character of each rank's node."""
    lines = sorted((int(line.split()[0]), line[-1]) for line in text.splitlines())
    assert [rank for rank, _ in lines] == list(range(len(lines))), text
    return "".join(node for _, node in lines)
