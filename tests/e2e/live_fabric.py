"""The small fabric, run by mrc switch."""
import re
import time

from conftest import BUILD, ROOT

SMALL = ROOT / "config/fabrics/small.toml"


class Switch:
    def __init__(self, lab, *launcher):
        self.lab = lab
        assert lab.start(BUILD / "mrc", "plan", SMALL, "-o", ".").wait() == 0
        self.process = lab.start(*launcher, BUILD / "mrc", "switch", SMALL, "--hosts", "0,2")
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
