"""The programs that are measured over shared memory within this host.

A subject is one such program. Its `measure` takes a sample's length in seconds.
"""
import dataclasses
import json
import os
import pathlib
import re
import signal
import tempfile
import time
from typing import Callable, Sequence

from .pair import (BUILD, CORES, End, Figures, SampleFailed, core_distance, run_helper, run_pair,
                   started, unused_port)


@dataclasses.dataclass(frozen=True)
class Subject:
    command: str  # The command line, as a user would type it, is also the subject's name.
    measure: Callable[[float], Figures] = dataclasses.field(compare=False)
    crosses_cores: bool = True
    most_rounds: int = 1000


def run_tool(words: Sequence[str], seconds: float, server: Sequence[str] = (),
             client: Sequence[str] = (), host: str = "127.0.0.1",
             prefixes: tuple[Sequence[str], Sequence[str]] = ((), ())) -> Figures:
    command = [str(BUILD / words[0]), *words[1:], "-p", unused_port(), "--report_gbits"]
    timed = "-n" not in words
    if timed:
        command += ["-D", str(seconds)]
    distances = {}

    # A virtual core moves when it idles, as it does while a process starts or ends. So the probes
    # go into the run's two margins, which the tool does not measure.
    def probe_in_margins(running: End) -> None:
        if timed:
            running.await_output("#bytes")
            closing_margin = time.monotonic() + 0.77 * seconds
            distances["distance before"] = core_distance()
            time.sleep(max(closing_margin - time.monotonic(), 0))
            distances["distance after"] = core_distance()

    with tempfile.NamedTemporaryFile("r") as report:
        start = time.monotonic()
        ends = run_pair([*prefixes[0], *command, *server, "--bind_source_ip", host],
                        [*prefixes[1], *command, *client, "--out_json_file", report.name, host],
                        meanwhile=probe_in_margins)
        return {**json.load(report)["results"], **distances, "wall": time.monotonic() - start,
                "peak KiB": ends[0].peak_kib}


def tool(command: str) -> Subject:
    return Subject(command, lambda seconds: run_tool(command.split(), seconds))


def watched(command: str, interval: str) -> Subject:
    """Measures a command while mrc stat, on the client's core, reads both ends' counters."""
    def measure(seconds: float) -> Figures:
        words = [str(BUILD / "mrc"), "stat", "--watch", "--json", "--interval", interval]
        with started(words, CORES[1], 60) as reader:
            figures = run_tool(command.split(), seconds)
            os.kill(reader.process.pid, signal.SIGTERM)
        if '"qps":[{' not in reader.output:
            raise SampleFailed(f"mrc stat saw no QP: {reader.output[-400:]}")
        return figures
    return Subject(f"{command} (mrc stat every {interval})", measure)


def memif_configs(directory: str, planes: int, routing: str, keys: str) -> list[list[str]]:
    """Writes the configs of a server and a client, and returns the flags that name them."""
    flags = []
    for node, role in ((1, "server"), (2, "client")):
        path = pathlib.Path(directory, f"{role}.toml")
        path.write_text(
            f'[device]\naddress = "fd00::{node}"\nrouting = "{routing}"\n{keys}\n'
            + "".join(f'[[port]]\ndevice = "net_memif{plane},role={role},rsize=8,'
                      f'socket-abstract=no,socket={directory}/{plane}"\n'
                      for plane in range(planes)))
        flags.append(["--config", str(path)])
    return flags


def configured(command: str, planes: int = 4, routing: str = "srv6", keys: str = "") -> Subject:
    """Measures a command on a device of memif ports, with these planes, routing and keys."""
    def measure(seconds: float) -> Figures:
        with tempfile.TemporaryDirectory() as directory:
            server, client = memif_configs(directory, planes, routing, keys)
            return run_tool(command.split(), seconds, server, client)
    return Subject(f"{command} ({', '.join(filter(None, (f'{planes} memif', routing, keys)))})",
                   measure)


def served(command: str) -> Subject:
    """Acts like configured(), with the first end behind an `mrc serve` that shares its core."""
    def measure(seconds: float) -> Figures:
        with tempfile.TemporaryDirectory() as directory:
            server, client = memif_configs(directory, 4, "srv6", "")
            env = ["env", f"MRC_SERVE_DIR={directory}"]
            with started([*env, str(BUILD / "mrc"), "serve", *server], CORES[0], 60) as owner:
                owner.await_output("Serving")
                figures = run_tool(command.split(), seconds, server, client, prefixes=(env, ()))
                os.kill(owner.process.pid, signal.SIGTERM)
            return figures
    return Subject(f"{command} (4 memif, through mrc serve)", measure)


def perftest(command: str, fault: str = "", both_ways: bool = False) -> Subject:
    """Measures one of perftest's programs. `fault` applies to what the client sends, or both."""
    def measure(_seconds: float) -> Figures:
        words = [str(BUILD / "mrc"), "run", *command.split(), "-F", "-d", "mrc0",
                 "-p", unused_port(), "--report_gbits"]
        faulty = ["env", f"MRC_FAULT={fault}", *words]
        client = run_pair(faulty if both_ways else words, [*faulty, "127.0.0.1"], head_start=0.3)[1]
        row = re.findall(r"^ \d+ +\d+ +\d.*", client.output, re.M)[0].split()
        if "_lat" in command:
            return {"t_typical": float(row[4])}
        return {"BW_average": float(row[3]), "MsgRate": float(row[4])}
    return Subject(f"MRC_FAULT={fault} " * bool(fault) + f"mrc run {command}", measure)


def helper(name: str, *arguments: str, crosses_cores: bool = True) -> Subject:
    def measure(_seconds: float) -> Figures:
        figures: Figures = json.loads(run_helper(name, *arguments))
        return figures
    return Subject(" ".join((name, *arguments)), measure, crosses_cores, most_rounds=5)


def bare(name: str, mode: str) -> Subject:
    """Measures a yardstick of two processes, which has as many rounds as the tools."""
    return dataclasses.replace(helper(name, mode, *CORES), most_rounds=Subject.most_rounds)


def memory_per_qp(routing: str) -> Subject:
    """Measures how much the peak resident set grows for each connected QP that has no queues."""
    def measure(seconds: float) -> Figures:
        few, many = (configured(f"mrc_write_bw -n 1 --idle_qps {count}", routing=routing)
                     .measure(seconds)["peak KiB"] for count in (4000, 14000))
        return {"KiB": (many - few) / 10000}
    return Subject(f"mrc_write_bw -n 1 --idle_qps N ({routing})", measure, False, most_rounds=1)


def start_up() -> Subject:
    """Measures how long two processes take to start, transfer one byte and exit."""
    return dataclasses.replace(tool("mrc_write_bw -n 1 -s 1"), crosses_cores=False)


def endurance(command: str, minutes: int) -> Subject:
    """Measures how much either end's resident set grows, at most, during a long run."""
    def resident_kib(supervisor: int) -> int:
        child = pathlib.Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().strip()
        return int(re.findall(r"VmRSS:\s*(\d+)",
                              pathlib.Path(f"/proc/{child}/status").read_text())[0])

    def measure(_seconds: float) -> Figures:
        length = minutes * 60
        words = [str(BUILD / "mrc_write_bw"), *command.split()[1:], "-D", str(length),
                 "-p", unused_port()]
        with started([*words, "--bind_source_ip", "127.0.0.1"], CORES[0], length + 30) as server, \
                started([*words, "127.0.0.1"], CORES[1], length + 30) as client:
            sizes = []
            for pause in (15, length - 30):
                time.sleep(pause)
                sizes.append([resident_kib(end.process.pid) for end in (server, client)])
        return {"KiB": max(late - early for early, late in zip(*sizes))}
    return Subject(f"{command} -D {minutes * 60}", measure, False, most_rounds=1)
