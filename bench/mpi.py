"""NetPIPE on mrc0 and on Open MPI's TCP, between two network namespaces with two veth planes."""
import functools
import pathlib
import re
import shlex
import subprocess
import tempfile
import time

from .pair import BUILD, CORES, ROOT, Figures, SampleFailed, started
from .subjects import Subject
from .veth import MTU, OWN_SYSFS, hold_namespace

LINKS = ("control", "p0", "p1")
DEADLINE = 20
TCP = "--mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include p0,p1"


def on_each_host(script: str) -> None:
    for number, host in enumerate(hosts(), 1):
        subprocess.run([*host, "sh", "-ec", f"PATH=$PATH:/usr/sbin; n={number}; {script}"],
                       check=True, timeout=30)


@functools.cache
def hosts() -> tuple[list[str], list[str]]:
    subprocess.run([ROOT / "scripts/install-packages", "applications"], check=True)
    first = hold_namespace("unshare", "-Urn", *OWN_SYSFS)
    second = hold_namespace(*first, "unshare", "-n", *OWN_SYSFS)
    for link in LINKS:
        subprocess.run([*first, "ip", "link", "add", link, "type", "veth", "peer", link,
                        "netns", second[2]], check=True, timeout=30)
    return first, second


@functools.cache
def raise_links() -> None:
    on_each_host("ip link set lo up\n" + "".join(
        f"ip link set {link} mtu {MTU} up; ip address add 10.78.{subnet}.$n/24 dev {link}\n"
        f"ethtool -K {link} tso off gso off >/dev/null\n" for subnet, link in enumerate(LINKS)))


def drop(percent_by_plane: dict[str, int]) -> None:
    """Makes both ends of each named plane drop that share of their frames, in silence."""
    chains = "".join(f"chain {plane} {{ type filter hook egress device {plane} priority 0; "
                     f"numgen random mod 100 <= {percent - 1} drop; }}; "
                     for plane, percent in percent_by_plane.items() if percent)
    on_each_host(f"nft 'flush ruleset; table netdev loss {{ {chains} }}'")


def launcher(directory: pathlib.Path, on_mrc: bool) -> list[str]:
    """Writes the hosts' files, and returns an mpirun that starts one rank on each."""
    ports = '[[port]]\ndevice = "p0"\n[[port]]\ndevice = "p1"\n'
    for node in (1, 2):
        (directory / f"{node}.toml").write_text(f'[device]\naddress = "fd00::{node}"\n{ports}')
    agent = directory / "remote-shell"
    agent.write_text(
        f"#!/bin/sh\nshift\nexec nsenter -t {hosts()[1][2]} -n -m taskset -c {CORES[1]} "
        f'unshare -u sh -c "hostname second; export MRC_CONFIG={directory}/2.toml; $*"\n')
    agent.chmod(0o755)
    return [*hosts()[0], "env", f"MRC_CONFIG={directory}/1.toml", "mpirun.openmpi",
            *shlex.split("--allow-run-as-root --bind-to none --mca rtc ^hwloc -np 2 "
                         f"--mca oob_tcp_if_include control --mca plm_rsh_agent {agent} "
                         "-H localhost,10.78.0.2"),
            *([str(BUILD / "mrc"), "run"] if on_mrc else TCP.split())]


def netpipe(on_mrc: bool, size: int, repeats: int, condition: str) -> Subject:
    """`condition` is "clean", "1% loss" or "a plane cut". A job that hangs on a cut has rate 0."""
    flags = f"-l {size} -u {size} -p 0 -n {repeats} -o /dev/null"

    def measure(_seconds: float) -> Figures:
        raise_links()
        drop(dict.fromkeys(("p0", "p1"), int(condition == "1% loss")))
        with tempfile.TemporaryDirectory() as directory:
            command = [*launcher(pathlib.Path(directory), on_mrc), "NPopenmpi", *flags.split()]
            began = time.monotonic()
            try:
                with started(command, CORES[0], DEADLINE) as job:
                    if condition == "a plane cut":
                        job.await_output("main loop")
                        time.sleep(0.2)
                        drop({"p1": 100})
            except SampleFailed:
                if condition != "a plane cut" or time.monotonic() - began < DEADLINE:
                    raise
                return {"BW_average": 0}
        found = re.search(r"Mbps in +([\d.]+) usec", job.output)
        if not found or "without having used" in job.output:
            raise SampleFailed(f"no result on that transport in: {job.output[-400:]}")
        return {"t_avg": float(found[1]), "BW_average": size * 8e-3 / float(found[1])}
    return Subject(f"NPopenmpi {flags} ({'mrc0' if on_mrc else 'TCP'}, {condition})", measure,
                   most_rounds=5)
