"""The main program of scripts/bench, which samples each subject in turn and writes the report."""
import argparse
import dataclasses
import json
import pathlib
import platform
import re
import subprocess
import sys
from typing import Sequence

from . import veth
from .pair import BUILD, CORES, ROOT, Figures, SampleFailed, core_distance
from .results import Samples, as_text, judge_all, plot
from .subjects import Subject
from .table import GROUPS, ONLY_WHEN_NAMED, Row

FAR_NANOSECONDS = 150


def mode_of(subject: Subject, figures: Figures, most_stolen: float) -> str:
    """Classes a sample by whether its cores were near or far, or drops a disturbed sample."""
    if not subject.crosses_cores:
        return "any"
    if figures["stolen percent"] > most_stolen:
        return "dropped"
    before, after = (figures[f"distance {when}"] > FAR_NANOSECONDS for when in ("before", "after"))
    return "dropped" if before != after else "far" if before else "near"


def subjects_of(rows: Sequence[Row]) -> list[Subject]:
    subjects = [subject for row in rows for subject in (row.yardstick, row.subject)]
    return list(dict.fromkeys(filter(None, subjects)))


def ticks() -> tuple[int, int]:
    """Returns the clock ticks that a hypervisor stole from the two cores, and their total ticks."""
    lines = [line.split() for line in pathlib.Path("/proc/stat").read_text().splitlines()]
    ours = [line for line in lines if line[0].removeprefix("cpu") in CORES]
    return sum(int(line[8]) for line in ours), sum(int(n) for line in ours for n in line[1:9])


def take_sample(subject: Subject, seconds: float) -> Figures:
    before = ticks()
    figures = {"distance before": core_distance(), **subject.measure(seconds)}
    figures.setdefault("distance after", core_distance())
    stolen, passed = (late - early for early, late in zip(before, ticks()))
    return {**figures, "stolen percent": 100 * stolen / max(passed, 1)}


def take_samples(subjects: Sequence[Subject],
                 options: argparse.Namespace) -> tuple[Samples, list[str]]:
    samples: Samples = {}
    failures = []
    for number in range(options.rounds):
        print(f"Round {number + 1} of {options.rounds}", file=sys.stderr)
        for subject in subjects:
            if number >= subject.most_rounds:
                continue
            try:
                figures = take_sample(subject, options.seconds)
            except SampleFailed as failure:
                failures.append(subject.command)
                print(f"bench: {failure}", file=sys.stderr)
                continue
            mode = mode_of(subject, figures, options.most_stolen)
            samples.setdefault(subject.command, {}).setdefault(mode, []).append(figures)
    return samples, failures


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench",
                                     description=sys.modules["__main__"].__doc__)
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)}; default: all but "
                        + ", ".join(ONLY_WHEN_NAMED))
    parser.add_argument("--rounds", type=int, default=15, help="samples of each subject")
    parser.add_argument("--seconds", type=float, default=0.4, help="length of a timed sample")
    parser.add_argument("--most-stolen", type=float, default=5, metavar="PERCENT",
                        help="drop a sample if a hypervisor took more of the cores' time")
    parser.add_argument("--output", type=pathlib.Path, default=BUILD / "bench",
                        help="the directory for bench.json and bench.png")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}; there are {', '.join(GROUPS)}")
    if options.rounds < 1 or not 0.01 <= options.seconds <= 20:
        parser.error("--rounds must be at least 1, and --seconds from 0.01 to 20")
    if len(CORES) < 2:
        parser.error("the benchmarks need two cores, and this process may use only one")
    options.groups = options.groups or [name for name in GROUPS if name not in ONLY_WHEN_NAMED]
    return options


def main() -> None:
    options = parse_options()
    subprocess.run([ROOT / "scripts/install-packages", "test", "bench"], check=True)
    subprocess.run([ROOT / "scripts/build", "build", "tools", "benchmarks"], check=True)
    options.output.mkdir(parents=True, exist_ok=True)
    models = re.findall(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    host = {"cpu": models[0] if models else platform.machine(), "kernel": platform.release(),
            **(veth.peer_versions() if {"veth", "ucx"} & set(options.groups) else {})}

    rows = [row for name in options.groups for row in GROUPS[name]]
    samples, failures = take_samples(subjects_of(rows), options)
    results = judge_all(rows, samples)
    (options.output / "bench.json").write_text(json.dumps(
        {"host": host, "seconds": options.seconds, "failed": failures,
         "results": [dataclasses.asdict(result) for result in results], "samples": samples},
        indent=1))

    print("Over shared memory or veth. Not over a NIC.")
    print(", ".join(f"{name} {value}" for name, value in host.items()))
    print(as_text(results), end="\n\n")
    for row in rows:
        if not any(result.title == row.title for result in results):
            print(f"No samples to compare for '{row.title}'; take more --rounds.")
    if any(result.ratio for result in results):
        plot(rows, results, options.output / "bench.png")
    print(f"The report is in {options.output}.")
    sys.exit(any("mrc_write" in command for command in failures))
