"""Benchmarks against UCX, libfabric and iperf3, which need kernel interfaces.

The ends run in two network namespaces, joined by a clean veth pair and by a lossy pair.
"""
import atexit
import dataclasses
import functools
import json
import pathlib
import re
import shutil
import subprocess
import tempfile
from typing import Sequence

from .pair import BUILD, ROOT, Figures, SampleFailed, run_pair, unused_port
from .subjects import Subject, run_tool

MTU = 4300
HEAD_START = 0.15
# Each namespace mounts its own /sys, where UCX looks for interfaces.
OWN_SYSFS = ("-m", "sh", "-ec", 'mount -t sysfs none /sys; exec "$@"', "-")


@dataclasses.dataclass(frozen=True)
class Link:
    name: str
    subnet: str
    lost_percent: int

    def label(self, command: str) -> str:
        return f"{command} (veth, {self.lost_percent}% loss)"


CLEAN = Link("clean", "10.77.0", 0)
LOSSY = Link("lossy", "10.77.1", 1)
SERVER = f"{CLEAN.subnet}.1"  # The ends connect here, whichever link they measure.


def hold_namespace(*command: str) -> list[str]:
    """Makes a namespace that lasts until this process ends. Returns the command that enters it."""
    holder = subprocess.Popen([*command, "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE)
    atexit.register(holder.communicate, timeout=10)
    if not holder.stdout or not holder.stdout.readline():
        raise SystemExit("bench: this user cannot make a network namespace; leave out 'veth'")
    return ["nsenter", "-t", str(holder.pid), "-U", "-n", "-m", "--preserve-credentials"]


@functools.cache
def hosts() -> tuple[list[str], list[str]]:
    server = hold_namespace("unshare", "-Urn", *OWN_SYSFS)
    client = hold_namespace(*server, "unshare", "-n", *OWN_SYSFS)
    for link in (CLEAN, LOSSY):
        subprocess.run([*server, "ip", "link", "add", link.name, "type", "veth", "peer", link.name,
                        "netns", client[2]], check=True, timeout=30)
        for number, host in enumerate((server, client), 1):
            script = f"""PATH=$PATH:/usr/sbin
                ip link set lo up; ip link set {link.name} mtu {MTU} up
                ip address add {link.subnet}.{number}/24 dev {link.name}
                ethtool -K {link.name} tso off gso off >/dev/null\n"""
            if link.lost_percent:
                script += (f"nft 'table netdev loss {{ chain out {{ type filter hook egress device "
                           f"{link.name} priority 0; numgen random mod 100 < {link.lost_percent} "
                           "drop; }; }'")
            subprocess.run([*host, "sh", "-ec", script], check=True, timeout=30)
    return server, client


@functools.cache
def ucx_directory() -> pathlib.Path:
    """Returns the directory of UCX's tools: conda-forge's if possible, as Debian's are erratic."""
    prefix = BUILD / "ucx"
    if not prefix.exists() and shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "--override-channels",
                        "-c", "conda-forge", "ucx"], timeout=900)
    if (prefix / "bin/ucx_perftest").exists():
        return prefix / "bin"
    subprocess.run([ROOT / "scripts/install-packages", "ucx"], check=True)
    return pathlib.Path("/usr/bin")


def peer_versions() -> dict[str, str]:
    commands = {"UCX": [str(ucx_directory() / "ucx_info"), "-v"],
                "libfabric": ["fi_info", "--version"], "iperf3": ["iperf3", "-v"]}
    return {name: re.findall(r"\d+\.\d+[.\d]*",
                             subprocess.check_output(command, text=True, timeout=30))[0]
            for name, command in commands.items()}


def run_peers(server: Sequence[str], client: Sequence[str]) -> str:
    return run_pair([*hosts()[0], *server], [*hosts()[1], *client], HEAD_START, 15)[1].output


def last_row(output: str) -> list[str]:
    rows: list[str] = re.findall(r"^ *\d\S*(?: +\S+){6,}", output, re.M)
    if not rows:
        raise SampleFailed(f"no result in: {output[-400:]}")
    return rows[-1].split()


def ours(command: str, link: Link) -> Subject:
    def measure(seconds: float) -> Figures:
        with tempfile.TemporaryDirectory() as directory:
            flags = []
            for node in (1, 2):
                path = pathlib.Path(directory, f"{node}.toml")
                path.write_text(f'[device]\naddress = "fd00::{node}"\nrouting = "srv6"\n'
                                f'[[port]]\ndevice = "{link.name}"\n')
                flags.append(["--config", str(path)])
            return run_tool(command.split(), seconds, flags[0], flags[1], SERVER, hosts())
    return Subject(link.label(command), measure)


def run_ucx(flags: str, settings: Sequence[str], client_host: int) -> Figures:
    words = ["env", *settings, str(ucx_directory() / "ucx_perftest"), "-p", unused_port()]
    client = [*hosts()[client_host], *words, SERVER, *flags.split(), "-w", "20", "-f"]
    row = last_row(run_pair([*hosts()[0], *words], client, HEAD_START, 15)[1].output)
    return {"t_avg": float(row[3]), "BW_average": float(row[5]) * 8 * 2**20 / 1e9}


def ucx(flags: str, link: Link) -> Subject:
    return Subject(link.label(f"ucx_perftest {flags}"),
                   lambda _: run_ucx(flags, ["UCX_TLS=tcp", f"UCX_NET_DEVICES={link.name}"], 1))


def ucx_in_shared_memory(flags: str) -> Subject:
    """Both ends run in the server's namespace, where UCX can find no interface of the host."""
    return Subject(f"ucx_perftest {flags} (shared memory)",
                   lambda _: run_ucx(flags, ["UCX_TLS=sm"], 0))


def libfabric(flags: str, link: Link) -> Subject:
    def measure(_seconds: float) -> Figures:
        words = ["env", f"FI_TCP_IFACE={link.name}", f"FI_UDP_IFACE={link.name}", "fi_pingpong",
                 "-d", link.name, *flags.split()]
        port = unused_port()
        row = last_row(run_peers([*words, "-B", port], [*words, "-P", port, SERVER]))
        return {"t_avg": float(row[6]), "BW_average": float(row[5]) * 8e-3}
    return Subject(link.label(f"fi_pingpong {flags}"), measure)


def iperf3(link: Link) -> Subject:
    def measure(_seconds: float) -> Figures:
        address, port = f"{link.subnet}.1", unused_port()
        report = json.loads(run_peers(["iperf3", "-s", "-1", "-B", address, "-p", port],
                                      ["iperf3", "-c", address, "-p", port, "-t1", "-l1M", "-J"]))
        if "error" in report:
            raise SampleFailed(f"iperf3: {report['error']}")
        return {"BW_average": report["end"]["sum_received"]["bits_per_second"] / 1e9}
    return Subject(link.label("iperf3 -t 1 -l 1M"), measure)
