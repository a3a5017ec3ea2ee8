"""Shows that the simulator can fail: plants one bug at a time in a copy of a file, and expects a seed to catch it.

Usage: planted.py COMPILE-COMMAND LINK-COMMAND OBJECT...
"""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

SEEDS = "200000"
BUGS = [
    ("evidence counts without a lease", "deaths", "node, hf_has_lease(membership),", "node, true,"),
    ("any half may go on", "leader", "count.members, count.has_oldest", "count.members, true"),
    ("a new leader ignores accepted proposals", "leader", "if (!relay->accepted) {", "if (true) {"),
    ("leases outlast the timeout", "membership", "earned_ms + hf_lease_ms(", "earned_ms + 2 * hf_lease_ms("),
    ("a daemon forgets its decision in a new view", "agreement", "        drop_early_steps(agreement);",
     "        hf_tally_clear(&agreement->decision), agreement->decided = agreement->delivered = false;"),
    ("an agreement passes over an absent node", "agreement", "hf_view_is_absent(cluster->view, walk.at.node)", "false"),
    ("a new neighbour is not given old facts", "broadcast", "    send_fact(replay->scope, replay->to, fact);", ""),
    ("a new neighbour is given facts that it has", "fact_log", "named->summarized = latest;", ";"),
    ("missing facts are sent out of order", "fact_log", "    sort_by_position(missing);", ""),
    ("new facts overtake missing ones", "broadcast",
     "broadcast->neighbours[i].in_step && broadcast->neighbours[i].id != from)\n            send_fact",
     "broadcast->neighbours[i].id != from) send_fact"),
    ("a request for a summary is not answered", "broadcast", "send_summary(scope, from, false);", ""),
    ("a message overtakes missing facts", "broadcast", "!neighbour->in_step)\n        *HF", "false)\n        *HF"),
    ("a log is truncated a round too early", "rounds", "scope, marks[0]);", "scope, marks[1]);"),
    ("a log is truncated while a member is absent", "rounds", "    if (!scope->cluster->view->absent_count)\n", ""),
    ("a coordinator does not wait for a member that returns", "rounds", " && !rounds->has_absent_members", ""),
    ("a decision is confirmed before its round", "order", "if (!order->awaits_round)\n", "if (true)\n"),
    ("merged facts are not sent in a new view", "convergecast", "if (replica->convergecast->own.count)", "if (0)"),
    ("an agreement waits for forgotten members", "replica", "hf_agreements_procs_forgotten(cluster);", ";"),
    ("only some daemons end a job for a lost node", "policy", "        if (with_node)\n", "        if (false)\n"),
    ("a message does not wait for a scope's new members", "directory", "scope->listing->size >= tag->size", "true"),
    ("a scope's round runs before the whole cluster's", "rounds",
     "!scope->listing || cluster->whole->rounds->completed", "true"),
    ("a closed scope's messages wait for ever", "cluster", "return scope || is_closed;", "return scope;"),
    ("a launch's nodes do not get the record", "keepers", "members = hf_keepers_with_procs(replica);",
     "members = {0};"),
    ("a new coordinator does not fetch the records", "keepers", "        hf_directory_join_all(cluster);", ";"),
    ("a job is taken for lost while a node is absent", "replica", " && !set->cluster->view->absent_count", ""),
]


def main() -> int:
    compile_command, link_command, *objects = sys.argv[1:]
    missed = 0
    for name, module, right, wrong in BUGS:
        [path] = Path("daemon").glob(f"*/{module}.c")
        source = path.read_text()
        assert source.count(right) == 1, f"{module}.c no longer has '{right}' once"
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "bug.c").write_text(source.replace(right, wrong))
            others = [each for each in objects if not each.endswith(str(path.with_suffix(".o")))]
            subprocess.run([*shlex.split(compile_command), "-w", "-c", f"{folder}/bug.c", "-o", f"{folder}/bug.o"],
                           check=True)
            subprocess.run([*shlex.split(link_command), f"{folder}/bug.o", *others, "-lprotobuf-c", "-o",
                            f"{folder}/sim"], check=True)
            outcome = subprocess.run([f"{folder}/sim", "seeds", "1", SEEDS], capture_output=True, text=True).stdout
        caught = " failed at " in outcome
        missed += not caught
        print(f"{name}: {outcome.splitlines()[0] if caught else 'NOT CAUGHT'}", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
