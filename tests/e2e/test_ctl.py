"""mrc ctl, and controllers beside running processes."""
import json
import os
import pathlib
import random
import re
import signal
import stat
import subprocess
import time

import independent_decoder as independent
import pytest
from conftest import BUILD, FULL, ROOT, SEED
from live_fabric import Switch
from operations import (ENDLESS, WITHOUT_RIGHTS, administrator, await_status, finish,
                        own_address, sender_of, status_of)


def stored(lab):
    return json.loads(lab.mrc("ctl", "show", "--json"))


def state_file(lab):
    return lab.directory / "state" / f"link-{lab.environment['MRC_LINK']}.json"


def test_denying_a_t1_empties_it_and_allowing_it_fills_it(lab):
    administrator(lab)
    switch = Switch(lab)
    ends = switch.transfer(ENDLESS)
    for name in ("p0.t1.1", "P1.T0.0-t1.0"):
        switch.await_traffic(name)
        lab.mrc("ctl", "deny", name, "--config", "h2.toml")
        switch.await_traffic("p0.t1.0")  # what was on its way has passed
        before = switch.load(name)
        switch.await_traffic("p0.t1.0")
        assert switch.load(name) == before
        lab.mrc("ctl", "--config", "h2.toml", "allow", name)
        switch.await_traffic(name)
    assert all(end.popen.poll() is None for end in ends), ends[0].output + ends[1].output


def test_a_running_qp_follows_ports_planes_evs_and_profiles(lab):
    lab.mrc("ctl", "set-ev", 0, "--count", 8)
    lab.mrc("ctl", "set-cc", 0)
    ends = lab.pair("bw", ENDLESS)

    def busy_evs(holds):
        def busy(status):
            return [ev for ev in status["evs"] if ev["packets_per_second"]]
        return busy(await_status(lab, ends[1], lambda status: holds(busy(status))))

    await_status(lab, ends[1], lambda status: len(status["evs"]) == 8)
    lab.mrc("ctl", "port", "down", "p1")
    lab.mrc("ctl", "deny", "p2")
    assert status_of(lab, ends[1])["planes"][1]["link"] == "disabled"
    evs = busy_evs(lambda evs: len(evs) >= 4)
    assert {ev["plane"] for ev in evs} == {0, 3}
    lab.mrc("ctl", "deny", evs[0]["ev"])
    assert evs[0]["ev"] not in [ev["ev"] for ev in busy_evs(bool)]
    assert "--force" in lab.mrc("ctl", "deny", "p0", "p3", status=2)
    lab.mrc("ctl", "allow", "--all")
    lab.mrc("ctl", "port", "up", 1)

    for count in (32, 4):
        lab.mrc("ctl", "set-ev", 0, "--count", count)
        busy_evs(lambda evs, count=count: len(evs) == count)
    lab.mrc("ctl", "set-cc", 0, "max_cwnd=16k")
    assert status_of(lab, ends[1])["qps"][0]["window_bytes"] <= 16384
    for kind in ("ev", "cc"):
        assert "reset or destroy" in lab.mrc("ctl", "remove", kind, 0, status=1)
    assert all(end.popen.poll() is None for end in ends), ends[0].output + ends[1].output


@pytest.mark.parametrize("mode, how, expected", [
    ("udp", "--ev p0/50001,p2/0xc352", {50001, 50002}),
    ("udp", "--count 12 --field 16:0xc000:1:3:0x30", {0xC010, 0xC020, 0xC030})])
def test_a_profile_outlives_its_controller_and_is_on_the_wire(lab, mode, how, expected):
    lab.mrc("ctl", "set-format", 3, "--mode", mode)
    lab.mrc("ctl", "set-ev", 0, "--format", 3, *how.split())
    assert "EV profile 0: online" in lab.mrc("ctl", "show")
    lab.run("bw", "-n 50 --data_validation", client="--pcap c.pcap")
    frames = map(independent.decode, independent.read_pcap(lab.directory / "c.pcap"))
    assert {frame["sport"] for frame in frames if frame.get("dmalen") == 65536} == expected


def test_explicit_addresses_choose_the_t1(lab):
    administrator(lab)
    switch = Switch(lab)
    for command in ("set-format 1 --mode srv6",
                    "set-ev 0 --format 1 --ev p1/fcbb:bb00:2401:4401:2400:6400::"):
        lab.mrc("ctl", "--config", "h2.toml", *command.split())
    finish(lab, switch.transfer("-n 50 --data_validation"))
    assert switch.load("p1.t1.1")[0] >= 1600 and switch.load("p1.t1.0")[0] == 0


def test_events_reach_mrc_ctl_and_a_controllers_cq(lab):
    controller = lab.start(BUILD / "tests/controller", "events")
    controller.await_output("ready")
    follower = lab.start(BUILD / "mrc", "ctl", "events", "--json")
    follower.await_output("Following")
    outages = (f"--fault down={at}.5s..{at + 1}.5s,plane=2" for at in range(0, 60, 2))
    sender = lab.pair("bw", ENDLESS, client=" ".join(outages))[1]
    await_status(lab, sender, lambda status: "assumed_bad" in [ev["state"] for ev in status["evs"]])
    follower.await_that(lambda output: len(re.findall('p2/.*"assumed_bad"', output)) >= 3)
    controller.popen.stdin.write(b"..")
    controller.await_that(lambda output: output.count("dropped") == 2)
    assert "bad after 0 dropped" in controller.output.splitlines()[1]
    follower.await_that(lambda output: re.search('p2/.*"good"', output))
    assert re.search(r"after [1-9]\d* dropped", controller.output)
    follower.popen.send_signal(signal.SIGINT)
    assert follower.wait() == 0


def test_endpoint_operations_go_through_a_job(lab):
    sender_of(lab)
    controller = lab.start(BUILD / "tests/controller", "probe")
    assert controller.wait() == 0, controller.output
    assert sorted(controller.output.splitlines()) == [
        f"op {op} request {plane} port {plane + 1}" for op in (0, 1) for plane in range(4)]


def test_a_configured_device_needs_cap_net_admin(lab):
    config = lab.memif_config("server", own_address(lab)).split()
    assert "CAP_NET_ADMIN" in lab.mrc("ctl", "deny", "p1", *config, launcher=WITHOUT_RIGHTS,
                                      status=1)
    assert not (lab.directory / "state").exists()
    lab.mrc("ctl", "show", *config, launcher=WITHOUT_RIGHTS)
    lab.mrc("ctl", "deny", "p1", launcher=WITHOUT_RIGHTS)
    assert [stat.S_IMODE(path.stat().st_mode)
            for path in (state_file(lab).parent, state_file(lab))] == [0o700, 0o600]


def test_a_process_refuses_a_controller_from_a_user_namespace_of_its_own(lab):
    administrator(lab)
    config = lab.memif_config("server", own_address(lab))
    server = lab.tool("bw", f"{config} --bind_source_ip 127.0.0.1")
    await_status(lab, server, lambda status: True)
    if lab.start("unshare", "-Ur", "true").wait() != 0:
        pytest.skip("this user cannot make a namespace")
    command = ("ctl", "port", "down", "p1", "--config", "server.toml")
    assert "CAP_NET_ADMIN" in lab.mrc(*command, launcher=("unshare", "-Ur"), status=1)
    # A namespace that maps no users yet also gives every capability.
    [path] = pathlib.Path(f"/dev/shm/mrc-{os.geteuid()}").glob(f"*.{server.popen.pid}")
    caller = lab.start("unshare", "-U", "--keep-caps", "/usr/bin/python3", "-c", f"""import socket
caller = socket.socket(socket.AF_UNIX)
caller.connect("{path}")
caller.sendall(b'{{"do": "follow"}}\\n')
print(caller.makefile().readline())""")
    assert caller.wait() == 0 and "CAP_NET_ADMIN" in caller.output, caller.output
    assert "same MRC_STATE_DIR" in lab.mrc(*command, MRC_STATE_DIR="elsewhere", status=1)


@pytest.mark.parametrize("damage, named", [
    (lambda text: text[:40], "damaged"), (lambda text: "", "damaged"),
    (lambda text: text.replace('"online": true', '"online": 7'), "damaged"),
    (lambda text: text.replace('"denied"', '"more": 1, "denied"'), "damaged"),
    (lambda text: "[" * 100000, "damaged"),
    (lambda text: text.replace('"format": 1', '"format": 2', 1), "later release")])
def test_a_damaged_or_newer_state_is_reported_and_left(lab, damage, named):
    lab.mrc("ctl", "set-cc", 1)
    text = damage(state_file(lab).read_text())
    state_file(lab).write_text(text)
    for command in (["show"], ["deny", "p1"]):
        assert f"{state_file(lab)} is " in (output := lab.mrc("ctl", *command, status=1))
        assert named in output
    if named != "damaged":
        assert named in lab.run("bw", "-n 10")[1]
    assert state_file(lab).read_text() == text


def test_a_state_of_format_1_opens_whole(lab):
    original = (ROOT / "tests/e2e/state-format-1.json").read_text()
    state_file(lab).parent.mkdir(0o700)
    state_file(lab).write_text(original)
    assert stored(lab) == json.loads(original)


def test_a_killed_controller_leaves_the_old_state_or_the_new(lab):
    lab.mrc("ctl", "set-format", 1, "--mode", "udp")

    def change(first):
        evs = ",".join(f"p0/{first + i}" for i in range(512))
        return subprocess.Popen([BUILD / "mrc", "ctl", "set-ev", "1", "--format", "1", "--ev", evs],
                                env=lab.environment, stdout=subprocess.DEVNULL)

    assert change(0).wait(60) == 0
    draft = f"{state_file(lab)}.draft"
    chance = random.Random(SEED)
    held = 0
    for first in range(1, 100 if FULL else 20):
        controller = change(first)
        while not os.path.exists(draft) and controller.poll() is None:
            pass
        time.sleep(chance.choice((0, 0, 0.0005)))
        controller.kill()
        controller.wait(60)
        evs = [int(ev[3:], 16) for ev in stored(lab)["ev_profiles"]["1"]["evs"]]
        assert evs[0] in (held, first) and evs == list(range(evs[0], evs[0] + 512))
        held = evs[0]
        lab.mrc("ctl", "allow", "--all")  # it is not locked out, and clears the draft away
        assert not os.path.exists(draft)


@pytest.mark.parametrize("command, named", [
    ("deny p4", "p0 to p3"), ("deny p0.t1.1", "mrc plan"), ("port down 9", "p0 to p3"),
    ("allow", "--all"), ("set-ev -1", "-1"), ("set-ev 2 --ev x", "p0/0xc001"),
    ("set-ev 2 --format 1 --ev p0/1,p7/2", "1 to 4"), ("set-ev 2 --field 8:", "WIDTH"),
    ("set-cc 1 gama=1", "gamma"), ("set-cc 1 base_rtt=5", "20us"), ("set-cc 1 gamma=2", "0 to 1"),
    ("remove ev 9", "mrc ctl show"), ("events -D soon", "500ms"), ("", "subcommand")])
def test_a_bad_command_changes_nothing(lab, command, named):
    lab.mrc("ctl", "set-format", 1, "--mode", "UDP")
    before = stored(lab)
    assert named in lab.mrc("ctl", *command.split(), status=2)
    assert stored(lab) == before
