"""mrc ctl events, beside a real job and beside a stand-in that plays a script of events."""
import json
import os
import pathlib
import re
import signal
import socket
import time

import pytest
from conftest import BUILD

BAD, GOOD = "assumed_bad", "good"


def mix(value):
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        value = (value ^ value >> shift) * factor % 2**64
    return value ^ value >> 31


class Owner:
    """Listens where a process on the lab's link would."""

    def __init__(self, lab):
        name = 0
        for letter in f"link-{lab.environment['MRC_LINK']}".encode():
            name = mix((name + letter) % 2**64)
        directory = pathlib.Path(f"/dev/shm/mrc-{os.geteuid()}")
        directory.mkdir(0o700, exist_ok=True)
        self.path = directory / f"ctl.{name:016x}.0.{os.getpid()}"
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.settimeout(30)
        # Other processes remove a socket of this name if it does not listen yet.
        self.listener.bind(draft := str(directory / f".{self.path.name}"))
        self.listener.listen()
        os.rename(draft, self.path)
        # The events lie in the future, so no pause of this test can end a burst.
        self.start = time.monotonic_ns() + 3600 * 10**9
        self.caller = None

    def accept(self):
        """Returns the request of the next follower. Other callers are turned away."""
        while True:
            self.caller = self.listener.accept()[0]
            self.caller.settimeout(30)
            with self.caller.makefile() as lines:
                request = json.loads(lines.readline() or "{}")
            if request.get("do") == "events":
                return request
            self.caller.close()

    def send(self, document):
        self.caller.sendall(json.dumps(document).encode() + b"\n")

    def play(self, *bursts):
        """Each burst is its time in ms, a plane, the EVs and their new state."""
        self.send([{"time": self.start + at * 10**6, "profile": None, "ev": f"p{plane}/{ev}",
                    "good": state == GOOD, "wanted": False, "wanted_before": 0}
                   for at, plane, evs, state in bursts for ev in evs])


@pytest.fixture
def owner(lab):
    made = Owner(lab)
    yield made
    made.path.unlink()
    made.listener.close()


def follow(lab, *flags):
    follower = lab.start(BUILD / "mrc", "ctl", "events", *flags)
    follower.await_output("Following")
    return follower


def last_words(follower):
    """Stops the follower, and returns its lines without their times and pids."""
    follower.popen.send_signal(signal.SIGINT)
    assert follower.wait() == 0
    return re.findall(r"^\S+Z  pid [\d,]+  (.*)  (\w+)$", follower.output, re.M)


ALL = range(64)
OUT_AND_BACK = [("64 EVs of plane p2", BAD), ("64 EVs of plane p2", GOOD)]


@pytest.mark.parametrize("bursts, lines", [
    pytest.param([(0, 2, ALL, BAD), (9000, 2, ALL, GOOD)], OUT_AND_BACK, id="long outage"),
    pytest.param([(0, 2, ALL, BAD), (20, 2, ALL, GOOD)], OUT_AND_BACK, id="short outage"),
    pytest.param([(0, 2, ALL, BAD), (2000, 2, ALL, BAD), (9000, 2, ALL, GOOD),
                  (12000, 2, ALL, GOOD)], OUT_AND_BACK, id="a second QP notices late"),
    pytest.param([(at, 2, range(at // 25, at // 25 + 16), BAD) for at in range(0, 1600, 400)],
                 OUT_AND_BACK[:1], id="the EVs fail by degrees"),
    pytest.param([(0, 2, ALL, GOOD)], OUT_AND_BACK[1:], id="the outage began earlier"),
    pytest.param([(at, 2, ALL, GOOD if at % 400 else BAD) for at in range(0, 9000, 200)],
                 OUT_AND_BACK + OUT_AND_BACK[:1], id="flapping"),
    pytest.param([(0, 3, [7], BAD), (1, 2, ALL, BAD)], [("p3/0x00000007", BAD), OUT_AND_BACK[0]],
                 id="two planes")])
def test_a_burst_of_events_makes_one_line(lab, owner, bursts, lines):
    follower = follow(lab)
    owner.accept()
    owner.play(*bursts)
    assert last_words(follower) == lines


def test_each_ev_prints_every_event(lab, owner):
    follower = follow(lab, "--each-ev")
    owner.accept()
    owner.play((0, 2, ALL, BAD), (1, 2, ALL, BAD))
    assert last_words(follower) == [(f"p2/{ev:#010x}", BAD) for ev in ALL] * 2


def test_a_follower_that_is_refused_or_dropped_comes_back_where_it_was(lab, owner):
    follower = follow(lab, "--each-ev")
    since = owner.accept()["since"]
    owner.send({"error": "the process has too many callers; try again", "code": 11})
    owner.caller.close()
    assert owner.accept()["since"] == since
    owner.play((0, 2, [1], BAD))
    follower.await_output(BAD)
    owner.caller.close()
    assert owner.accept()["since"] == owner.start + 1
    owner.play((1, 2, [1], GOOD))
    assert last_words(follower) == [("p2/0x00000001", BAD), ("p2/0x00000001", GOOD)]


def test_a_follower_ends_when_its_output_fails(lab, owner):
    follower = lab.start("sh", "-c", 'exec "$0" ctl events --json >/dev/full', BUILD / "mrc")
    owner.accept()
    owner.play((0, 2, [1], BAD))
    assert follower.wait(30) == 1 and "No space left" in follower.output


def test_a_real_outage_is_condensed(lab):
    follower = follow(lab)
    lab.pair("bw", "-D 150 -q 4", client="--fault down=0.3s..1.8s,plane=2")
    follower.await_that(lambda output: re.search("plane p2  good", output))
    states = [state for what, state in last_words(follower) if "p2" in what]
    # There are two lines, unless the load on this host makes a QP give up the plane again.
    assert states[0] == BAD and GOOD in states and len(states) < 10, follower.output
