"""Times Holdfast against other MPI libraries. `make bench` runs this; docs/performance.md gives the method."""

import argparse
import collections
import statistics
import sys
import tempfile
from pathlib import Path

from bench import contestants, rows, runner
from bench.contestants import Contestant
from bench.rows import Row, Setting
from support import hosts

Samples = dict[tuple[str, str], list[float]]  # by the names of the row and the contestant
TITLE_WIDTH, NAME_WIDTH, FIGURE_WIDTH = 50, 20, 11


def words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def format_figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def print_line(title: str, name: str, cells: list[str]) -> None:
    figures = "".join(cell.rjust(FIGURE_WIDTH) for cell in cells)
    print(title.ljust(TITLE_WIDTH) + name.ljust(NAME_WIDTH) + figures, flush=True)


def print_row(row: Row, field: list[Contestant], samples: Samples) -> None:
    """Holdfast is the first of the field."""
    medians = [statistics.median(samples[row.name, each.name] or [0]) for each in field]
    cells = [format_figure(median) if median else "failed" if each.enters(row.setting) else "-"
             for each, median in zip(field, medians)]
    best_peer = min(filter(None, medians[1:]), default=0)
    print_line(row.title, row.name, [*cells, f"{medians[0] / best_peer:.2f}" if medians[0] and best_peer else "-"])


def compete(field: list[Contestant], programs: Path, setting: Setting, group: list[Row], repeats: int) -> bool:
    """Contestants take turns, so that a drift in the machine's speed touches all. Returns whether Holdfast worked."""
    samples: Samples = collections.defaultdict(list)
    troubles: dict[str, str] = {}
    for repeat in range(repeats):
        for each in field:
            if not each.enters(setting) or each.name in troubles or (repeat and setting.slow and each is not field[0]):
                continue
            outcome = runner.run(each, programs / each.library, setting, group)
            for name, microseconds in outcome.microseconds.items():
                samples[name, each.name].append(microseconds)
            if outcome.trouble:
                troubles[each.name] = outcome.trouble
    for row in group:
        print_row(row, field, samples)
    for name, trouble in troubles.items():
        print(f"\n{name} had trouble in the rows above: {trouble}", file=sys.stderr)
    return field[0].name not in troubles


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="Holdfast's build folder")
    parser.add_argument("--peer-dir", type=Path, default=Path("build/peers"), help="holds openmpi/ and mpich/")
    parser.add_argument("--rows", type=words, default=[], help="names or shell patterns; default: all")
    parser.add_argument("--peers", type=words, default=[], help="names, or none; default: all")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    try:
        chosen = rows.select(arguments.rows)
        wanted = contestants.select_peers(arguments.peers, arguments.peer_dir.resolve())
    except ValueError as problem:
        parser.error(str(problem))
    if arguments.repeats < 1:
        parser.error("there must be at least one repeat")
    if reason := hosts.why_unavailable():
        sys.exit(f"bench: {reason}")
    peers = [peer for peer in wanted if peer.install()]
    if missing := [peer.name for peer in wanted if peer not in peers]:
        print(f"micromamba is missing, so these peers cannot be installed and are left out: {', '.join(missing)}")
    field = [contestants.Holdfast("holdfast", "holdfast", arguments.build.resolve()), *peers]
    groups: dict[Setting, list[Row]] = collections.defaultdict(list)
    for row in chosen:
        groups[row.setting].append(row)
    with tempfile.TemporaryDirectory(dir=arguments.build.resolve()) as folder:
        for library, each in {each.library: each for each in field}.items():
            each.build(Path(folder) / library)
        print_line("Median microseconds", "Row", [*(each.name for each in field), "ratio"])
        worked = [compete(field, Path(folder), setting, group, arguments.repeats) for setting, group in groups.items()]
    return 0 if all(worked) else 1


if __name__ == "__main__":
    sys.exit(main())
