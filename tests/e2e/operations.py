"""What the tests of mrc ctl, stat and map share."""
import json
import os
import re
import subprocess
import time

import pytest
from conftest import BUILD

ENDLESS = "-D 150 -f 0 --data_validation"
WITHOUT_RIGHTS = ["setpriv", "--bounding-set=-net_admin"] if os.geteuid() == 0 else []


def administrator(lab):
    """Gives the lab's processes CAP_NET_ADMIN, if need be in a user namespace that they share."""
    with open("/proc/self/status") as status:
        if int(re.search(r"CapEff:\s*(\w+)", status.read())[1], 16) >> 12 & 1:
            return
    if subprocess.run(["unshare", "-Urm", "true"]).returncode != 0:
        pytest.skip("this user has no CAP_NET_ADMIN, and cannot make a namespace")
    holder = lab.start("unshare", "-Urm", "sh", "-ec",
                       "mount -t tmpfs none /dev/shm; echo ready; exec sleep 900")
    holder.await_output("ready")
    lab.prefix = ["nsenter", "-t", str(holder.popen.pid), "-U", "-m", "--preserve-credentials",
                  f"--wd={lab.directory}"]


def status_of(lab, process, launcher=()):
    """Nothing, until it has its ports."""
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


def finish(lab, ends):
    assert [end.wait() for end in ends] == [0, 0], ends[0].output + ends[1].output
    return json.loads((lab.directory / "perftest_out.json").read_text())["mrc"]
