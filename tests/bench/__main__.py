"""Times Holdfast against other MPI libraries. `make bench` runs this; docs/performance.md gives the method."""

import argparse
import collections
import statistics
import sys
import tempfile
from pathlib import Path

from bench import contestants, report, rows, runner
from bench.contestants import Contestant
from bench.report import Result
from bench.rows import Row, Setting
from bench.samples import Samples
from support import hosts

MOST_TURNS_FOR_A_FIGURE = 4


def words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def compete(field: list[Contestant], programs: Path, setting: Setting, group: list[Row],
            repeats: int) -> tuple[list[Result], bool]:
    """Contestants take turns, so that a drift in the machine's speed touches all. Holdfast is the first of them, and
    its jobs also time the floors. Returns the results, and whether Holdfast worked."""
    samples = {row: Samples() for row in group}
    troubles: dict[str, str] = {}
    ours = field[0]

    def wanted(row: Row) -> dict[str, int]:
        counts = {each.name: 1 if setting.slow and each is not ours else repeats for each in field
                  if each.enters(setting) and (each.name not in troubles or samples[row].series[each.name])}
        return counts | dict.fromkeys(row.floors, repeats)

    for _ in range(MOST_TURNS_FOR_A_FIGURE * repeats):
        for each in field:
            own = {row: {each.name, *row.floors * (each is ours)} for row in group}
            due = [row for row in group if own[row] & samples[row].lacking(wanted(row))]
            if not due or each.name in troubles:
                continue
            floors = {row: [Row(floor, floor) for floor in row.floors if each is ours] for row in due}
            outcome = runner.run(each, programs / each.library, setting,
                                 [one for row in due for one in (row, *floors[row])])
            for row in due:
                for series, name in [(each.name, row.name), *((floor.name, floor.name) for floor in floors[row])]:
                    samples[row].series[series] += [outcome.samples[name]] if name in outcome.samples else []
            if outcome.trouble:
                troubles[each.name] = outcome.trouble
    results = []
    for row, found in samples.items():
        distance = found.best_distance(wanted(row))
        figures = [found.near(distance, each.name) or ([] if each.name in troubles else None) for each in field]
        bare = [statistics.median(times) for floor in row.floors if (times := found.near(distance, floor))]
        results.append(Result(row, figures, bare, distance))
    for result in results:
        report.print_result(result)
    for name, trouble in troubles.items():
        print(f"\n{name} had trouble in the rows above: {trouble}", file=sys.stderr)
    return results, field[0].name not in troubles


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="Holdfast's build folder")
    parser.add_argument("--peer-dir", type=Path, default=Path("build/peers"), help="has a folder for each library")
    parser.add_argument("--baseline", type=Path, help="another build of Holdfast, which enters as a peer")
    parser.add_argument("--mpich-abi", action="store_true", help="times MPICH's ABI, with our own as a peer")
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
    if arguments.mpich_abi:
        field.insert(0, contestants.HoldfastAsMpich("as-mpich", "as-mpich", arguments.build.resolve()))
        chosen = [row for row in chosen if field[0].enters(row.setting)]
    if arguments.baseline:
        field.append(contestants.Holdfast("baseline", "baseline", arguments.baseline.resolve()))
    groups: dict[Setting, list[Row]] = collections.defaultdict(list)
    for row in chosen:
        groups[row.setting].append(row)
    with tempfile.TemporaryDirectory(dir=arguments.build.resolve()) as folder:
        for library, each in {each.library: each for each in field}.items():
            each.build(Path(folder) / library)
        report.print_heading([each.name for each in field])
        heats = [compete(field, Path(folder), setting, group, arguments.repeats) for setting, group in groups.items()]
    results = [result for found, _ in heats for result in found]
    report.print_summary(results)
    report.draw_sweeps(results, arguments.build / "sweeps.svg")
    return 0 if all(worked for _, worked in heats) else 1


if __name__ == "__main__":
    sys.exit(main())
