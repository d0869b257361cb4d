"""mrc plan, mrc switch, and what they and mrc sim refuse."""
import json
import os
import re
import subprocess

import pytest
from conftest import BUILD, FULL, ROOT
from live_fabric import SMALL, Switch
from operations import UNTIL_STOPPED, stop_transfer

FABRICS = ROOT / "config/fabrics"


def mrc(*arguments, status=0):
    done = subprocess.run([BUILD / "mrc", *map(str, arguments)], capture_output=True, text=True,
                          timeout=60)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("name, nics, switches", [
    ("eight-plane", 131072, 8 * (512 + 256)), ("three-tier", 65536, 2048 + 2048 + 1024)])
def test_the_size_of_a_fabric(name, nics, switches):
    summary = json.loads(mrc("plan", FABRICS / f"{name}.toml", "--json"))
    assert (summary["nics"], summary["switches"]) == (nics, switches)
    assert f"{nics:,}" in mrc("plan", FABRICS / f"{name}.toml")


@pytest.mark.parametrize("fabric", sorted(FABRICS.glob("*.toml")), ids=lambda path: path.stem)
def test_every_fabric_has_configs(fabric):
    assert "[[port]]" in mrc("plan", fabric, "--node", 3)
    switch = ("plan", fabric, "--switch", "p0.t0.0", "--format")
    sid = re.search(r"sid (\S+) locator MRC0 behavior uN", mrc(*switch, "frr"))[1]
    assert json.loads(mrc(*switch, "sonic"))["SRV6_MY_SIDS"][f"MRC0|{sid}"]["action"] == "uN"
    assert f"{sid} encap seg6local" in mrc(*switch, "linux")


FLOW = '[[workload]]\nkind = "flow"\nfrom = 0\nto = 1\nsize = "1M"\n'
SOUND = "[fabric]\nradix = 4\nhosts = 4\n"


@pytest.mark.parametrize("command, text, line, named", [
    ("plan", "[fabric]\nradix = 4\nhosts = 9\n", 3, "hosts"),
    ("plan", "[fabric]\nradix = 4\nplanes = 9\n", 3, "planes"),
    ("plan", "[fabric]\nradix = 1\n", 2, "radix"),
    ("plan", '[fabric]\nradix = 4\nkind = "torus"\n', 3, "torus"),
    ("switch", SOUND + '[[fault]]\ntarget = "p0.t1.7"\nkind = "down"\n', 5, "p0.t1.7"),
    ("sim", SOUND + FLOW.replace("to = 1", "to = 4"), 7, "to"),
    ("sim", SOUND + FLOW + "sise = 1\n", 9, "sise"),
    ("sim", SOUND + FLOW + '[[fault]]\ntarget = "p0.h0"\nloss = "200%"\n', 11, "200%"),
    ("sim", '[fabric]\nradix = 112\nplanes = 8\n[[workload]]\nkind = "all-to-all"\nsize = "1M"\n',
     r"\d+", "memory")])
def test_what_is_impossible_is_refused(tmp_path, command, text, line, named):
    (tmp_path / "bad.toml").write_text(text)
    assert re.search(rf"bad\.toml:{line}:.*{named}", mrc(command, tmp_path / "bad.toml", status=2))


def test_the_report_stands_alone(tmp_path):
    scenario = tmp_path / "scenario.toml"
    scenario.write_text('title = "<b>&"\n' + SOUND + FLOW +
                        '[[fault]]\ntarget = "p0.h1"\nloss = "2%"\nat = "20us"\n')
    mrc("sim", scenario, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&#60;b&#62;&#38;" in page and "<b>&" not in page
    assert "<svg" in page and "p0.h1" in page and not re.search(r"\b(src|href)=", page)


def test_a_transfer_outlives_a_t1_and_a_plane(lab):
    switch = Switch(lab)
    ends = switch.transfer(UNTIL_STOPPED)
    for t1 in ("p0.t1.0", "p0.t1.1", "p1.t1.0", "p1.t1.1"):
        switch.await_traffic(t1)
    assert "error" in switch.command("silent p7") and "error" in switch.command("explode p0")
    for victim in ("p0.t1.0", "p1"):
        switch.command(f"silent {victim}")
        switch.await_traffic("p0.t1.1", 10000)
        assert switch.load(victim)[1] > 0
    totals = stop_transfer(lab, ends)
    assert totals["packets_resent"] > 0
    assert totals["planes"][1]["times_avoided"] > 0


def test_the_plan_names_the_path_of_a_captured_packet(lab):
    Switch(lab)
    lab.run("lat", "-n 8", "--config h0.toml", "--config h2.toml --pcap c.pcap")
    carriers = set(re.findall(r"fcbb:bb00:[0-9a-f:]+", mrc("decode", lab.directory / "c.pcap")))
    paths = {mrc("plan", SMALL, "--path", carrier).split(": ")[1].strip() for carrier in carriers}
    assert {f"p{plane}.t0.1 > p{plane}.t1.{t1} > p{plane}.t0.0 > p{plane}.h0"
            for plane in (0, 1) for t1 in (0, 1)} <= paths


def test_a_process_that_keeps_polling_outlives_its_peers(lab):
    """memif unmaps its rings when a peer dies, and on one core it does so in mid-burst."""
    switch = Switch(lab, "taskset", "-c", min(os.sched_getaffinity(0)))
    for _ in range(40 if FULL else 4):
        ends = switch.transfer("-D 100")
        switch.await_traffic("p0", 500)
        for end in ends:
            end.popen.kill()
            end.wait()
    assert switch.load("p0")[0] > 0
