"""Compares the samples with their targets, and presents the results as text and as a plot."""
import dataclasses
import pathlib
import random
import statistics
from typing import Optional, Sequence

from .pair import Figures
from .table import UNITS, Row

MODES = ("near", "far", "any")

# Samples are indexed by command, and then by mode.
Samples = dict[str, dict[str, list[Figures]]]


@dataclasses.dataclass
class Result:
    title: str
    mode: str
    command: str
    value: float
    unit: str
    samples: int  # This is the smaller of the subject's and the yardstick's counts.
    against: Optional[str] = None
    yardstick: Optional[float] = None
    ratio: Optional[float] = None
    interval: Optional[tuple[float, float]] = None  # This is the ratio's 90% confidence interval.
    target: Optional[str] = None
    met: Optional[bool] = None


def values_of(samples: Samples, command: str, mode: str, key: str) -> list[float]:
    return [figures[key] for figures in samples.get(command, {}).get(mode, [])]


def interval_of(values: Sequence[float], others: Sequence[float]) -> Optional[tuple[float, float]]:
    """Returns a 90% bootstrap confidence interval for the ratio of the medians."""
    if min(len(values), len(others)) < 5 or 0 in others:
        return None
    chance = random.Random(0)
    ratios = sorted(statistics.median(chance.choices(values, k=len(values)))
                    / statistics.median(chance.choices(others, k=len(others))) for _ in range(1000))
    return ratios[50], ratios[-50]


def judge(row: Row, mode: str, samples: Samples) -> Optional[Result]:
    values = values_of(samples, row.subject.command, mode, row.key)
    if not values:
        return None
    result = Result(row.title, mode, row.subject.command, statistics.median(values),
                    UNITS.get(row.key, ""), len(values))
    figure = result.value
    if row.yardstick:
        others = values_of(samples, row.yardstick.command, mode, row.key)
        if not others or statistics.median(others) == 0:
            return None
        result.against, result.yardstick = row.yardstick.command, statistics.median(others)
        figure = result.ratio = result.value / result.yardstick
        result.interval = interval_of(values, others)
        result.samples = min(len(values), len(others))
    if row.least is not None:
        result.target, result.met = f">= {row.least}", figure >= row.least
    if row.most is not None:
        result.target, result.met = f"<= {row.most}", figure <= row.most
    return result


def judge_all(rows: Sequence[Row], samples: Samples) -> list[Result]:
    return [result for mode in MODES for row in rows if (result := judge(row, mode, samples))]


def as_text(results: Sequence[Result]) -> str:
    lines = []
    for mode in MODES:
        if chosen := [result for result in results if result.mode == mode]:
            heading = "Wherever the cores are" if mode == "any" else f"Cores {mode}"
            lines += ["", f"{heading:52}  median       against  ratio  90% within  samples  target"]
        for result in chosen:
            compared = f"{result.yardstick:8.4g} {result.ratio:6.2f}" if result.ratio else ""
            if result.interval:
                compared += f"  {result.interval[0]:4.2f}..{result.interval[1]:4.2f}"
            verdict = {None: "", True: "met", False: "MISSED"}[result.met]
            lines.append(f"  {result.title:50} {result.value:7.4g} {result.unit:4} {compared:27} "
                         f"{result.samples:8}  {result.target or '':8} {verdict}".rstrip())
    return "\n".join(lines)


def plot(rows: Sequence[Row], results: Sequence[Result], path: pathlib.Path) -> None:
    """Plots each ratio beside its target."""
    from matplotlib.figure import Figure  # type: ignore

    ratios = [result for result in results if result.ratio]
    shown = [row for row in rows if any(result.title == row.title for result in ratios)]
    places = {row.title: place for place, row in enumerate(shown)}
    figure = Figure(figsize=(10, 1.6 + 0.28 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for mode, marker in (("near", "o"), ("far", "s")):
        chosen = [result for result in ratios if result.mode == mode]
        axes.scatter([result.ratio for result in chosen],
                     [places[result.title] for result in chosen], marker=marker, zorder=3,
                     label=f"cores {mode}")
    for result in ratios:
        if result.interval:
            place = places[result.title] + (0.1 if result.mode == "far" else -0.1)
            axes.plot(result.interval, (place, place), color=f"C{MODES.index(result.mode)}")
    for bound, arrow in (("least", 5), ("most", 4)):
        bounded = [row for row in shown if getattr(row, bound)]
        axes.scatter([getattr(row, bound) for row in bounded],
                     [places[row.title] for row in bounded], marker=arrow, color="black",
                     label=f"target: at {bound}")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:.2g}")
    axes.set_yticks(range(len(shown)), list(places))
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.set_xlabel("Ratio of medians to the yardstick; over shared memory or veth, not a NIC")
    figure.legend(ncols=4, loc="upper right", frameon=False)
    axes.set_title(" ")
    figure.savefig(path)
