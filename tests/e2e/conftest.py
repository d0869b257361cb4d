"""Runs the built tools as a user would: two processes, on a link and a TCP port of their own."""
import json
import os
import pathlib
import re
import signal
import socket
import subprocess
import time
import uuid

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("MRC_BUILD", ROOT / "build"))
FULL = bool(os.environ.get("MRC_TEST_FULL"))
SEED = os.environ.get("MRC_TEST_SEED") or "1"


def pytest_sessionstart():
    print(f"MRC_TEST_SEED={SEED}")


class Process:
    def __init__(self, command, log, **options):
        self.log = log
        with open(log, "w") as output:
            self.popen = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output,
                                          stderr=subprocess.STDOUT, bufsize=0, **options)

    @property
    def output(self):
        return self.log.read_text()

    def wait(self, seconds=180):
        return self.popen.wait(seconds)

    def await_that(self, holds):
        deadline = time.monotonic() + 30
        while not holds(self.output):
            assert self.popen.poll() is None or holds(self.output), self.output
            assert time.monotonic() < deadline, self.output
            time.sleep(0.005)

    def await_output(self, text):
        self.await_that(lambda output: text in output)


class Lab:
    def __init__(self, directory):
        self.directory = directory
        self.processes = []
        self.programs = BUILD
        self.prefix = []
        self.environment = {**os.environ, "MRC_CONFIG": "default", "MRC_FAULT": "",
                            "MRC_LINK": uuid.uuid4().hex[:12], "MRC_FAULT_SEED": SEED,
                            "MRC_STATE_DIR": str(directory / "state")}
        # Held, so that the kernel deals the port to nobody else; a server can still bind it.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.port = self.reservation.getsockname()[1]

    def start(self, *command, **environment):
        log = self.directory / f"{len(self.processes)}.log"
        self.processes.append(Process([*self.prefix, *map(str, command)], log, cwd=self.directory,
                                      env={**self.environment, **environment}))
        return self.processes[-1]

    def tool(self, tool, flags, **environment):
        return self.start(self.programs / f"mrc_write_{tool}", "-p", self.port, *flags.split(),
                          **environment)

    def pair(self, tool, flags, server="", client=""):
        return (self.tool(tool, f"{flags} {server} --bind_source_ip 127.0.0.1"),
                self.tool(tool, f"{flags} {client} --out_json 127.0.0.1"))

    def run(self, tool, flags, server="", client=""):
        """Runs a pair that must succeed, and returns the client's JSON and output."""
        ends = self.pair(tool, flags, server, client)
        assert [end.wait() for end in ends] == [0, 0], ends[0].output + ends[1].output
        text = (self.directory / "perftest_out.json").read_text()
        assert not re.search(r"\b(null|NaN|Infinity)\b", text), text
        return json.loads(text), ends[1].output

    def mrc(self, *arguments, status=0, launcher=(), **environment):
        """Runs it to its end, and returns its output."""
        process = self.start(*launcher, self.programs / "mrc", *arguments, **environment)
        assert process.wait() == status, process.output
        return process.output

    def under(self, route, *command, **environment):
        return self.start(self.programs / "mrc", "run", "--via", route, *command, **environment)

    def await_listener(self, server, port=None):
        listening = f":{port or self.port:04X} 0+:0000 0A"
        deadline = time.monotonic() + 30
        while not any(re.search(listening, table.read_text())
                      for table in pathlib.Path(f"/proc/{server.popen.pid}/net").glob("tcp*")):
            assert server.popen.poll() is None and time.monotonic() < deadline, server.output
            time.sleep(0.005)

    def perftest(self, route, tool, flags):
        """Runs a pair of perftest's that must succeed, and returns the client's table."""
        command = [f"ib_{tool}", "-F", "-d", "mrc0", "-p", self.port, *flags.split()]
        server = self.under(route, *command)
        self.await_listener(server)
        client = self.under(route, *command, "127.0.0.1")
        assert [client.wait(), server.wait()] == [0, 0], server.output + client.output
        return re.findall(r"^ \d+ +\d+ +\d.*", client.output, re.M)

    def memif_config(self, role, address, planes=2, device="", port=""):
        path = self.directory / f"{role}.toml"
        name = self.environment["MRC_LINK"]
        ports = "".join(f'[[port]]\ndevice = "net_memif{plane},role={role},rsize=8,'
                        f'socket={name}.{plane}"\n{port}\n' for plane in range(planes))
        path.write_text(f'[device]\naddress = "{address}"\n{device}\n{ports}')
        return f"--config {path}"

    def close(self):
        for process in self.processes:
            # `timeout` leads a process group, and a signal to it alone would leave its program.
            if process.popen.poll() is None and os.getpgid(process.popen.pid) == process.popen.pid:
                os.killpg(process.popen.pid, signal.SIGKILL)
            process.popen.kill()
            process.wait()
        self.reservation.close()
        sockets = pathlib.Path(f"/dev/shm/mrc-{os.geteuid()}")
        for left in sockets.glob(f"switch.{self.environment['MRC_LINK']}.*"):
            left.unlink()


@pytest.fixture
def lab(tmp_path):
    made = Lab(tmp_path)
    yield made
    made.close()


@pytest.fixture
def net(lab):
    """Hosts a and b, with no cables yet."""
    from network import Network  # That module imports this one.
    network = Network(lab)
    network.add_hosts("a", "b")
    return network
