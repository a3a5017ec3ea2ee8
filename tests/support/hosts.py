"""Test hosts, and the faults that can befall them.

    with Network(4) as network:
        command = network.mpiexec(MPIEXEC, "-n", 8, program)    # runs on host0, over host0 to host3
        ...
        network.power_off(2)

Each host is a network namespace with its own host name, on a bridge that has a namespace of its own. No namespace has a
name or a route out: each lasts as long as its first process, which ends with the Python process that made it. So
networks cannot clash, and none is left behind. Without root, all of them are inside a user namespace.
"""

import functools
import itertools
import os
import re
import signal
import subprocess
import time
from collections.abc import Iterable

from support import agent

AGENT = os.path.abspath(agent.__file__)
INTERFACE = "eth0"
FILTER = """table bridge faults {
    set lost { type ifname . ifname; }
    chain forward { type filter hook forward priority 0; iifname . oifname @lost drop; }
}"""
AS_ROOT = os.geteuid() == 0
NEW_SWITCH = ["unshare", "--net"] + ([] if AS_ROOT else ["--map-root-user"])
JOIN_USERS = [] if AS_ROOT else ["--user", "--preserve-credentials"]
TOOL_ENVIRONMENT = {**os.environ, "PATH": f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"}


def run_tool(command: list[str], text: str = "") -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, env=TOOL_ENVIRONMENT, timeout=60)
    if done.returncode:
        raise OSError(f"{' '.join(command)}: {done.stderr.strip()}")
    return done.stdout


@functools.cache
def why_unavailable() -> str | None:
    try:
        run_tool([*NEW_SWITCH, "sh", "-ec", "ip link add type bridge; ip link add type veth; nft -f -"], FILTER)
    except OSError as problem:
        return f"cannot make test hosts: {problem}"
    return None


def is_stopped(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] == "T"
    except OSError:
        return False


class Network:
    """Hosts are numbered from 0. A fault that takes a host away returns when it struck, by time.monotonic()."""

    def __init__(self, count: int) -> None:
        self.hosts = range(count)
        self.names = [f"{agent.PREFIX}{host}" for host in self.hosts]
        self.addresses = [agent.address_of(name) for name in self.names]
        self._holders: list[subprocess.Popen[bytes]] = []  # the switch's, then each host's
        self._frozen: dict[int, list[int]] = {}
        self._powered_off: set[int] = set()
        self._limited: set[int] = set()

    def __enter__(self) -> "Network":
        try:
            self._build()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *problem: object) -> None:
        for holder in reversed(self._holders):
            holder.communicate()

    def _hold(self, commands: Iterable[list[str]]) -> None:
        first = len(self._holders)
        for command in commands:
            self._holders.append(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True))
        for holder in self._holders[first:]:
            if not (holder.stdout and holder.stdout.readline()):
                raise OSError(f"{holder.args!r} ended")

    def _on_switch(self, *command: str) -> list[str]:
        return ["nsenter", f"--target={self._holders[0].pid}", *JOIN_USERS, "--net", *command]

    def _build(self) -> None:
        self._hold([[*NEW_SWITCH, "sh", "-c", "echo ready; exec cat"]])
        self._hold(self._on_switch("unshare", "--net", "--uts", AGENT, "--serve", name) for name in self.names)
        wiring = ["link add switch up type bridge"]
        for host in self.hosts:
            wiring.append(f"link add port{host} up master switch type veth "
                          f"peer name {INTERFACE} netns {self._holders[host + 1].pid}")
        run_tool(self._on_switch("ip", "-batch", "-"), "\n".join(wiring))
        run_tool(self._on_switch("nft", "-f", "-"), FILTER)
        for host in self.hosts:
            self.configure(host, "link set lo up", f"address add {self.addresses[host]}/24 dev {INTERFACE}",
                           f"link set {INTERFACE} up")
        # The kernel may take a second to notice a carrier, unless it is asked about the link.
        run_tool(self._on_switch("ip", "-batch", "-"), "\n".join(f"link show port{host}" for host in self.hosts))

    def configure(self, host: int, *ip_commands: str) -> None:
        run_tool(self.command(host, "ip", "-batch", "-"), "\n".join(ip_commands))

    def command(self, host: int, *words: object) -> list[str]:
        """A command line that runs the words on a host, in the caller's directory and environment."""
        return ["nsenter", f"--target={self._holders[host + 1].pid}", *JOIN_USERS, "--net", "--uts", *map(str, words)]

    def mpiexec(self, mpiexec: str, *words: object) -> list[str]:
        """A command line that runs a job on all hosts, from the first."""
        return self.command(0, mpiexec, "--agent", AGENT, "--host", ",".join(self.names), *words)

    def processes(self, *hosts: int) -> list[int]:
        """What runs on these hosts, or on any."""
        return [pid for host in hosts or self.hosts for pid in agent.processes_beside(self._holders[host + 1].pid)]

    def _stop(self, *hosts: int) -> tuple[list[int], float]:
        pids = [pid for pid in self.processes(*hosts) if not is_stopped(pid)]
        struck = time.monotonic()
        agent.send_signal(pids, signal.SIGSTOP)
        return pids, struck

    def kill(self, *hosts: int) -> float:
        """Ends every process at one instant. The kernel lives on, and closes their connections."""
        pids, struck = self._stop(*hosts)
        pids = pids or self.processes(*hosts)  # a frozen host's
        while pids:
            agent.send_signal(pids, signal.SIGKILL)
            time.sleep(0.02)  # looking for the rest at once would take a core from the survivors
            pids = self.processes(*hosts)
        return struck

    def power_off(self, *hosts: int) -> float:
        """Nothing is heard of these hosts again."""
        struck = time.monotonic()
        self._powered_off.update(hosts)
        self.lose(self._links_of(hosts))
        self.kill(*hosts)
        return struck

    def power_on(self, *hosts: int) -> None:
        """These hosts can be reached again. Every other loss of packets ends too."""
        self._powered_off.difference_update(hosts)
        self.heal()

    def freeze(self, *hosts: int) -> None:
        """Stops every process. The kernel still acknowledges what arrives."""
        for host in hosts:
            self._frozen[host] = self._stop(host)[0]

    def thaw(self, *hosts: int) -> None:
        """Continues the ranks before their daemon, which gives them the best chance to do harm."""
        for host in hosts:
            agent.send_signal(self._frozen.pop(host)[::-1], signal.SIGCONT)

    def _links_of(self, hosts: Iterable[int]) -> list[tuple[int, int]]:
        return [link for host in hosts for other in self.hosts for link in ((host, other), (other, host))]

    def lose(self, links: Iterable[tuple[int, int]], heal_others: bool = False) -> None:
        """Silently drops whatever is sent from the first host of a pair to the second."""
        script = ["flush set bridge faults lost"] if heal_others else []
        script += [f'add element bridge faults lost {{ "port{a}" . "port{b}" }}' for a, b in set(links) if a != b]
        run_tool(self._on_switch("nft", "-f", "-"), "\n".join(script))

    def lose_at_random(self, per_thousand: int) -> None:
        """Drops this share of all packets, from now on."""
        rule = f"add rule bridge faults forward numgen random mod 1000 < {per_thousand} drop"
        run_tool(self._on_switch("nft", "-f", "-"), rule if per_thousand else "")

    def limit_rate(self, hosts: Iterable[int], rate: str) -> None:
        """What is sent to these hosts faster than this, such as "50mbit", waits in a queue. None of it is lost."""
        self._limited.update(hosts := list(hosts))
        script = (f"qdisc replace dev port{host} root tbf rate {rate} burst 16k limit 64m" for host in hosts)
        run_tool(self._on_switch("tc", "-batch", "-"), "\n".join(script))

    def limit_links(self, mbits: int) -> None:
        """Holds what each host sends, and what it receives, to this rate."""
        queue = f"root tbf rate {mbits}mbit burst 128k limit 64m"
        for host in self.hosts:
            run_tool(self._on_switch("tc", "-batch", "-"), f"qdisc replace dev port{host} {queue}")
            run_tool(self.command(host, "tc", "-batch", "-"), f"qdisc replace dev {INTERFACE} {queue}")

    def restore(self) -> None:
        """Ends every process and every fault of the switch, so that another job can use the hosts."""
        self.kill()
        run_tool(self._on_switch("nft", "-f", "-"), f"flush ruleset\n{FILTER}")
        run_tool(self._on_switch("tc", "-batch", "-"), "\n".join(f"qdisc del dev port{n} root" for n in self._limited))
        self._limited.clear()
        self._powered_off.clear()

    def break_link(self, a: int, b: int) -> None:
        self.lose([(a, b), (b, a)])

    def partition(self, *sides: Iterable[int]) -> None:
        self.lose((a, b) for one, other in itertools.permutations(sides, 2) for a in one for b in other)

    def heal(self) -> None:
        self.lose(self._links_of(self._powered_off), heal_others=True)

    def connections(self, host: int, pid: int, peer: int) -> list[int]:
        """The local ports of a process's TCP connections with another host."""
        listing = run_tool(self.command(host, "ss", "-Htnp", "state", "established", "dst", self.addresses[peer]))
        return [int(re.findall(r":(\d+) ", line)[0]) for line in listing.splitlines() if f"pid={pid}," in line]

    def _filter_input(self, host: int, rule: str) -> None:
        run_tool(self.command(host, "nft", "-f", "-"),
                 f"table inet faults {{ chain input {{ type filter hook input priority 0; {rule}; }}; }}")

    def reset_connection(self, host: int, port: int, peer: int) -> None:
        """Answers the next segment from `peer` to this port with a reset, as a firewall that forgot it would."""
        self._filter_input(host, f"ip saddr {self.addresses[peer]} tcp dport {port} reject with tcp reset")

    def destroy_connections(self, host: int, port: int, peer: int) -> int:
        """Resets those between this port and `peer` at once, if the kernel can. Returns how many."""
        return run_tool(self.command(host, "ss", "-KHt", "dst", self.addresses[peer], "sport", f":{port}")).count("\n")

    def swallow_connection(self, host: int, port: int, peer: int) -> None:
        """Silently drops what `peer` sends to this port."""
        self._filter_input(host, f"ip saddr {self.addresses[peer]} tcp dport {port} drop")
