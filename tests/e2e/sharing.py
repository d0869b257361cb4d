"""Helpers for hosts whose processes share the ports."""
import json
import re
import signal

from conftest import BUILD
from network import join


def on(net, host):
    return [*net.enter, "nsenter", f"--net=/run/netns/{host}"]


def serve(net, host, *flags):
    server = net.tool(host, "mrc", "serve", *flags)
    server.await_output("Serving")
    return server


def share(net, served, family=6, device=""):
    """Joins hosts a and b by two planes, and returns their servers, if any."""
    join(net, "back to back", family, device=device)
    return [serve(net, host) for host in "ab" if served]


def status_on(net, host):
    return json.loads(net.shell(f"{BUILD}/mrc stat --json -i 1ms --config {host}.toml", host))


class Transfer:
    """A verified transfer both ways, which runs until it is finished."""

    def __init__(self, net, client, server, number):
        flags = ["-p", 21000 + number, "-b", "-t", 8, "--run_infinitely", "-D", 0.1,
                 "--data_validation"]
        self.server = net.start(server, BUILD / "mrc_write_bw", *flags,
                                "--config", f"{server}.toml")
        self.client = net.start(client, BUILD / "mrc_write_bw", *flags, "--config",
                                f"{client}.toml", f"10.255.0.{net.hosts.index(server) + 1}")

    def rounds(self):
        return len(re.findall(r"^ 65536 +[1-9]\d* ", self.client.output, re.M))

    def await_progress(self):
        goal = self.rounds() + 2
        self.client.await_that(lambda _: self.rounds() >= goal)

    def finish(self):
        self.client.popen.send_signal(signal.SIGINT)
        for end in (self.client, self.server):
            assert end.wait() == 0 and "interrupted by SIGINT" in end.output, end.output
