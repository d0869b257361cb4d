"""Helpers for tests that watch or control a running transfer."""
import json
import os
import re
import signal
import subprocess
import time

import pytest
from conftest import BUILD

ENDLESS = "-D 150 -f 0 --data_validation"
# A transfer with these flags runs in short rounds until stop_transfer() ends it.
UNTIL_STOPPED = "--run_infinitely -D 0.25 --data_validation"
WITHOUT_RIGHTS = ["setpriv", "--bounding-set=-net_admin"] if os.geteuid() == 0 else []


def enter_own_namespace(lab):
    """Gives the lab's later processes a user namespace and a /dev/shm, if this user may."""
    if subprocess.run(["unshare", "-Urm", "true"]).returncode != 0:
        return False
    holder = lab.start("unshare", "-Urm", "sh", "-ec",
                       "mount -t tmpfs none /dev/shm; echo ready; exec sleep 900")
    holder.await_output("ready")
    lab.prefix = ["nsenter", "-t", str(holder.popen.pid), "-U", "-m", "--preserve-credentials",
                  f"--wd={lab.directory}"]
    return True


def administrator(lab):
    """Gives the lab's processes CAP_NET_ADMIN, if need be in a user namespace that they share."""
    with open("/proc/self/status") as status:
        if int(re.search(r"CapEff:\s*(\w+)", status.read())[1], 16) >> 12 & 1:
            return
    if not enter_own_namespace(lab):
        pytest.skip("this user has no CAP_NET_ADMIN, and cannot make a namespace")


def own_address(lab):
    """Returns an address that no other test uses, since controllers find a device by address."""
    return "fd00::" + ":".join(re.findall("....", lab.environment["MRC_LINK"]))


def status_of(lab, process, launcher=()):
    """Returns what mrc stat reports of the process, or None until the process has its ports."""
    reader = lab.start(*launcher, BUILD / "mrc", "stat", "--json", "-i", "200ms",
                       "--pid", process.popen.pid)
    return json.loads(reader.output)["processes"][0] if reader.wait() == 0 else None


def await_status(lab, process, holds, launcher=()):
    deadline = time.monotonic() + 30
    while not ((status := status_of(lab, process, launcher)) and holds(status)):
        assert process.popen.poll() is None, process.output
        assert time.monotonic() < deadline, status
    return status


def sender_of(lab, flags=""):
    sender = lab.pair("bw", ENDLESS, client=flags)[1]
    await_status(lab, sender, lambda status: status["counters"]["send_gbps"])
    return sender


def await_shares(client, wanted):
    """Waits for a new line of --progress whose shares per plane, in percent, satisfy `wanted`."""
    seen = client.output.count("\n")
    client.await_that(lambda output: any(
        wanted([float(share) for share in re.findall(r"([\d.]+)%", line)])
        for line in output.splitlines()[seen:] if re.search(r"planes .*% +resent", line)))


def stop_transfer(lab, ends):
    """Ends an UNTIL_STOPPED transfer, and returns totals that cover everything before the call."""
    client = ends[1]

    def rows(output):
        return len(re.findall(r"^ 65536 +\d+ ", output, re.M))

    # A round's totals are written after its row, so only the next row proves that they are there.
    goal = rows(client.output) + 2
    client.await_that(lambda output: rows(output) >= goal)
    client.popen.send_signal(signal.SIGINT)
    for end in ends:
        assert end.wait() == 0 and "interrupted by SIGINT" in end.output, end.output
    totals = json.loads((lab.directory / "perftest_out.json").read_text())["mrc"]
    assert totals["bytes_verified"] > 0
    return totals


def finish(lab, ends):
    assert [end.wait() for end in ends] == [0, 0], ends[0].output + ends[1].output
    return json.loads((lab.directory / "perftest_out.json").read_text())["mrc"]
