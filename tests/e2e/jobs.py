"""Runs applications under `mrc run` in a network namespace, as they pick interfaces themselves."""
import re
import sys

from conftest import BUILD, ROOT

RUN = [BUILD / "mrc", "run"]
ADDRESS = "10.255.0.1"
ALL_REDUCE = [sys.executable, ROOT / "tests/e2e/all_reduce.py"]
OPEN_MPI = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]


class Jobs:
    """Every process runs on host a, and logs its totals when it ends."""

    def __init__(self, net, fault=""):
        self.net = net
        self.environment = {"MRC_LOG": "info", "MRC_FAULT": fault,
                            "TMPDIR": "/dev/shm", "HWLOC_COMPONENTS": "-gl,-opencl"}

    def start(self, *command, **environment):
        return self.net.start("a", "timeout", 170, *command, **{**self.environment, **environment})

    def serve(self, *command, **environment):
        """Returns once the server listens on TCP, which rdma_cm does too."""
        before = self.listeners()
        server = self.start(*RUN, *command, **environment)
        server.await_that(lambda _: self.listeners() - before)
        return server

    def listeners(self):
        return set(self.net.shell("ss -Hltn", "a").splitlines())

    def run(self, *command, **environment):
        process = self.start(*command, **environment)
        assert process.wait() == 0, process.output
        return process.output

    def pair(self, server, client, **environment):
        """Runs two ends that must succeed, and returns their joint output."""
        first = self.serve(*server, **environment)
        output = self.run(*RUN, *client, **environment)
        assert first.wait() == 0, first.output
        return first.output + output


def totals(output):
    """Returns the bytes that each process sent and received, and the packets that it resent."""
    return [tuple(map(int, found)) for found in re.findall(
        r"mrc0 sent (\d+) bytes, received (\d+) bytes, and resent (\d+) packets", output)]


def check_crossed(output, processes, least_bytes):
    """A program that falls back to TCP passes too, so only the counters prove anything."""
    counted = totals(output)
    assert len(counted) >= processes and "without having used" not in output, output
    assert sum(received for _, received, _ in counted) >= least_bytes, output
