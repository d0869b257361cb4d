"""mrc map, live and on files."""
import json
import re
import signal

import pytest
from conftest import BUILD
from live_fabric import SMALL, Switch
from operations import ENDLESS, administrator

CUT = "p1.t0.1-t1.0"


def survey(lab, host, status, *flags):
    return lab.mrc("map", "--config", f"h{host}.toml", "-D", "300ms", *flags, status=status)


def findings(output):
    return [(finding["condition"], finding["suspects"])
            for finding in json.loads(output.splitlines()[0])["findings"]]


def test_alone_it_names_a_cut_link_and_two_agents_tell_it_from_its_t1(lab):
    switch = Switch(lab)
    assert "no fault" in survey(lab, 2, 0)
    switch.command(f"silent {CUT}")
    for host, status in ((0, 0), (2, 1)):
        (lab.directory / f"h{host}.json").write_text(survey(lab, host, status, "--json"))
    assert findings((lab.directory / "h2.json").read_text()) == [("dead", [CUT, "p1.t1.0"])]
    merged = lab.mrc("map", "--merge", "h0.json", "h2.json", "--report", "map.html", status=1)
    assert merged.splitlines()[1:] == [f"  dead      {CUT} (T0-T1 link)"]
    page = (lab.directory / "map.html").read_text()
    assert page.count("<svg") == 2 and re.search(f"<title>{CUT}: .* It is dead", page)
    assert not re.search(r"\b(src|href)=|<script", page)


def test_beside_a_job_it_follows_a_cut_and_denies_it(lab):
    administrator(lab)
    switch = Switch(lab)
    ends = switch.transfer(ENDLESS)
    switch.await_traffic(CUT)
    follower = lab.start(BUILD / "mrc", "map", "--config", "h2.toml", "-f", "-D", "0.5", "--deny")
    follower.await_output("no fault")
    assert "another mrc map" in survey(lab, 2, 1)
    doctor = lab.mrc("doctor", "--config", "h2.toml", "--peer", "fd00:6d:7263:2::")
    assert f"process {ends[1].popen.pid} has them" in doctor and doctor.count("full frames") == 2

    switch.command(f"silent {CUT}")
    follower.await_output(f"dead      {CUT} (T0-T1 link) or p1.t1.0 (T1)")
    follower.await_output(f"{CUT} is denied")
    follower.popen.send_signal(signal.SIGTERM)
    assert follower.wait() == 0
    assert json.loads(lab.mrc("ctl", "show", "--json", "--config", "h2.toml"))["denied"] == [CUT]
    switch.await_traffic("p1.t1.1")
    assert all(end.popen.poll() is None for end in ends)


def test_it_never_denies_the_last_plane(lab):
    administrator(lab)
    Switch(lab).command("silent p*.h2")
    output = survey(lab, 2, 1, "--deny")
    assert "p0.h2-t0.1 is denied" in output and "p1.h2-t0.1 is not denied" in output


def test_it_simulates_a_fabrics_faults(lab):
    (lab.directory / "f.toml").write_text(
        SMALL.read_text() + '[[fault]]\ntarget = "p0.h1"\nloss = "1%"\n'
        '[[fault]]\ntarget = "p1.t0.0-t1.1"\nkind = "flap"\n')
    assert findings(lab.mrc("map", "--simulate", "f.toml", "--json", status=1)) == [
        ("flapping", ["p1.t0.0-t1.1"]), ("lossy", ["p0.h1-t0.0"])]


@pytest.mark.parametrize("old, new, named", [
    ('"format":1', '"format":2', "upgrade"), ('"host":3', '"host":4', "'host'"),
    ('"t1s":2', '"t1s":3', "another fabric"), ("}]}", "", "mrc map --json")])
def test_it_refuses_to_merge_what_is_not_sound(lab, old, new, named):
    sound = lab.mrc("map", "--simulate", SMALL, "--json", "-D", "20ms")
    (lab.directory / "a").write_text(sound)
    (lab.directory / "b").write_text(sound.replace(old, new))
    assert re.search(f"cannot merge b: .*{named}", lab.mrc("map", "--merge", "a", "b", status=2))


def test_it_needs_a_plan(lab):
    assert "mrc plan" in lab.mrc("map", status=2)
