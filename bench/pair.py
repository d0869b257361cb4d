"""Runs a benchmark's server and client, each on a core of its own."""
import contextlib
import dataclasses
import os
import pathlib
import signal
import socket
import subprocess
import tempfile
import time
from typing import IO, Callable, Iterator, Sequence

ROOT = pathlib.Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
CORES = [str(core) for core in sorted(os.sched_getaffinity(0))[:2]]
ENVIRONMENT = {**os.environ, "MRC_CONFIG": "default", "MRC_FAULT": "",
               "MRC_LINK": f"bench-{os.getpid()}", "MRC_STATE_DIR": str(BUILD / "no-state")}

Figures = dict[str, float]


class SampleFailed(Exception):
    pass


@dataclasses.dataclass
class End:
    process: "subprocess.Popen[bytes]"
    log: IO[bytes]
    output: str = ""
    peak_kib: int = 0

    def read(self) -> str:
        self.output = os.pread(self.log.fileno(), 1 << 20, 0).decode(errors="replace")
        return self.output

    def await_output(self, text: str) -> None:
        """Waits until the command prints `text` or exits, which it does by its deadline."""
        while text not in self.read() and not os.waitid(os.P_PID, self.process.pid,
                                                        os.WEXITED | os.WNOHANG | os.WNOWAIT):
            time.sleep(0.005)


@contextlib.contextmanager
def started(command: Sequence[str], core: str, deadline: float) -> Iterator[End]:
    """Starts a command on a core. Leaving the block waits for the command to exit."""
    with tempfile.TemporaryFile() as log:
        end = End(subprocess.Popen(
            ["timeout", "-k", "1", str(deadline), "taskset", "-c", core, *command],
            env=ENVIRONMENT, stdout=log, stderr=log), log)
        try:
            yield end
        except BaseException:
            os.kill(end.process.pid, signal.SIGTERM)  # Popen.terminate() might reap the process.
            raise
        finally:
            _, status, usage = os.wait4(end.process.pid, 0)
            end.process.returncode = status
            end.peak_kib = usage.ru_maxrss
            end.read()
        if status != 0:
            raise SampleFailed(f"{' '.join(command)} failed: {end.output[-400:]}")


def run_pair(server: Sequence[str], client: Sequence[str], head_start: float = 0,
             deadline: float = 30,
             meanwhile: Callable[[End], None] = lambda client: None) -> tuple[End, End]:
    """Runs both ends. `head_start` delays a client that would not wait for its server."""
    with started(server, CORES[0], deadline) as first:
        time.sleep(head_start)
        with started(client, CORES[1], deadline) as second:
            meanwhile(second)
    return first, second


def run_helper(name: str, *arguments: str) -> str:
    try:
        return subprocess.check_output([BUILD / name, *arguments], env=ENVIRONMENT, timeout=120,
                                       text=True)
    except subprocess.SubprocessError as error:
        raise SampleFailed(error) from error


def core_distance() -> float:
    """Returns the nanoseconds that a cache line takes from one core to the other."""
    return float(run_helper("core_distance", *CORES))


def unused_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return str(unused.getsockname()[1])
