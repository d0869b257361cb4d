"""The small fabric, run by mrc switch."""
import re
import time

from conftest import BUILD, ROOT
from operations import enter_own_namespace

SMALL = ROOT / "config/fabrics/small.toml"


def keep_apart(lab):
    """Keeps the lab's hosts from meeting those of a test that runs at the same time.

    Every small fabric has the same addresses, and the tools find a device by its address in
    /dev/shm. A user who cannot have a private /dev/shm runs such tests one at a time.
    """
    if lab.prefix or enter_own_namespace(lab):
        return
    holder = lab.start("flock", "--no-fork", SMALL, "sh", "-c", "echo ready; exec sleep 900")
    while "ready" not in holder.output:
        assert holder.popen.poll() is None, holder.output
        time.sleep(0.05)


class Switch:
    def __init__(self, lab, *launcher, fabric=SMALL):
        self.lab = lab
        keep_apart(lab)
        assert lab.start(BUILD / "mrc", "plan", fabric, "-o", ".").wait() == 0
        self.process = lab.start(*launcher, BUILD / "mrc", "switch", fabric, "--hosts", "0,2")
        self.process.await_output("Ready")

    def command(self, line):
        lines = self.process.output.count("\n")
        self.process.popen.stdin.write(f"{line}\n".encode())
        self.process.await_that(lambda output: output.count("\n") > lines)
        return self.process.output.splitlines()[-1]

    def load(self, name):
        return [int(number) for number in re.findall(r" (\d+) ", self.command(f"load {name}"))]

    def await_traffic(self, name, packets=2000):
        goal = self.load(name)[0] + packets
        deadline = time.monotonic() + 30
        while self.load(name)[0] < goal:
            assert time.monotonic() < deadline, f"no traffic through {name}"
            time.sleep(0.01)

    def transfer(self, flags):
        return self.lab.pair("bw", flags, "--config h0.toml", "--config h2.toml")
