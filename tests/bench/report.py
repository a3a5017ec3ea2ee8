"""Prints the benchmark's table, and draws its sweeps."""

import statistics
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from bench.rows import Row

TITLE_WIDTH, NAME_WIDTH, FIGURE_WIDTH = 60, 36, 15
BEHIND = 1.05


@dataclass
class Result:
    row: Row
    # For each contestant, Holdfast first: one figure from each job, or None if it does not enter.
    samples: list[list[float] | None]
    floors: list[float] = field(default_factory=list)
    distance: float = 0

    @property
    def ratio(self) -> float | None:
        ours, peers = self.samples[0], [statistics.median(each) for each in self.samples[1:] if each]
        return statistics.median(ours) / min(peers) if ours and peers else None


def format_figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def format_samples(samples: list[float] | None) -> str:
    if not samples:
        return "-" if samples is None else "failed"
    median = statistics.median(samples)
    return f"{format_figure(median)} ±{(max(samples) - min(samples)) / 2 / median:.0%}"


def print_line(title: str, name: str, cells: list[str]) -> None:
    figures = "".join(cell.rjust(FIGURE_WIDTH) for cell in cells)
    print(title.ljust(TITLE_WIDTH) + name.ljust(NAME_WIDTH) + figures, flush=True)


def print_heading(contestants: list[str]) -> None:
    print_line("Median microseconds, and half their range", "Row", ["distance", "floor", *contestants, "ratio"])


def print_result(result: Result) -> None:
    floor = format_figure(min(result.floors)) if result.floors else "-"
    distance = format_figure(result.distance) if result.distance else "-"
    print_line(result.row.title, result.row.name,
               [distance, floor, *map(format_samples, result.samples), f"{result.ratio:.2f}" if result.ratio else "-"])


def print_summary(results: list[Result]) -> None:
    for title, chosen in [("micro-benchmarks", [result for result in results if result.row.in_mean]),
                          ("application patterns", [result for result in results if result.row.is_pattern]),
                          ("sizes in the sweeps", [result for result in results if result.row.sweep])]:
        if len(ratios := [result.ratio for result in chosen if result.ratio]) > 1:
            print(f"Geometric mean of {len(ratios)} {title}: {statistics.geometric_mean(ratios):.2f}; "
                  f"{sum(ratio > BEHIND for ratio in ratios)} are above {BEHIND}")


def draw_sweeps(results: list[Result], file: Path) -> None:
    curves: dict[str, str] = {}
    for result in results:
        if result.row.sweep and result.ratio:
            curves[result.row.sweep] = curves.get(result.row.sweep, "") + f"{result.row.size} {result.ratio:.3f}\n"
    if not curves:
        return
    plots = "".join(f", '-' with linespoints linewidth 2 title '{title}'" for title in curves)
    script = f"""set terminal svg size 860,440 font 'sans-serif,13' background 'white'
        set logscale x 2; set format x '%.0b %BB'; set xtics 1,16; set xlabel 'Size'
        set yrange [0:*]; set ylabel "Holdfast's time over the best peer's"; set grid; set key outside
        plot 1 linecolor 'black' dashtype 2 notitle{plots}
""" + "".join(f"{points}e\n" for points in curves.values())
    file.write_text(subprocess.run(["gnuplot"], input=script, stdout=subprocess.PIPE, text=True, check=True).stdout)
    print(f"The sweeps are drawn in {file}")
