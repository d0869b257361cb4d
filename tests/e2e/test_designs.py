"""One-tier fabrics, and the designs that mrc plan lists."""
import json

import pytest
from live_fabric import Switch

ONE_TIER = '[fabric]\nkind = "one-tier"\nplanes = 4\nradix = 64\n'


def planned(lab, text, *flags, status=0):
    (lab.directory / "fabric.toml").write_text(text)
    return lab.mrc("plan", "fabric.toml", *flags, status=status)


@pytest.mark.parametrize("radix, switches", [(64, 136), (128, 260), (512, 1028)])
def test_hosts_that_fit_on_one_switch_get_advice(lab, radix, switches):
    text = f"[fabric]\nplanes = 4\nhosts = 64\nradix = {radix}\n"
    assert json.loads(planned(lab, text, "--json"))["switches"] == switches
    assert 'kind = "one-tier" needs only 4' in planned(lab, text)
    text += 'kind = "one-tier"\n'
    summary = json.loads(planned(lab, text, "--json"))
    assert (summary["switches"], summary["links"], summary["hops"]) == (4, 256, 1)
    assert "Advice" not in planned(lab, text) + planned(lab, "[fabric]\nradix = 64\nhosts = 65")


@pytest.mark.parametrize("key, said", [
    ("hosts = 65", "at most 64 hosts"), ("t1s = 2", "remove 't1s'"),
    ("hosts_per_t0 = 8", "two-tier"), ("rails = 2", "rail-only")])
def test_what_one_tier_cannot_have(lab, key, said):
    assert said in planned(lab, ONE_TIER + key, status=2)


def test_every_tool_reads_a_one_tier_fabric(lab):
    for name in ("frr", "sonic", "linux"):
        planned(lab, ONE_TIER, "-o", name, "--format", name, *(f"--port=eth{n}" for n in range(4)))
        assert len(list((lab.directory / name).iterdir())) == 64 + 4
    assert "p0.h0 > p0.t0.0 > p0.h63" in planned(lab, ONE_TIER, "--path=0", "--from=0", "--to=63")
    (lab.directory / "s.toml").write_text(
        ONE_TIER + '[[workload]]\nkind = "permutation"\nsize = "64K"')
    assert "64 of 64 flows" in lab.mrc("sim", "s.toml")


def test_a_one_tier_fabric_runs_live_and_is_mapped(lab):
    fabric = lab.directory / "fabric.toml"
    fabric.write_text('[fabric]\nkind = "one-tier"\nplanes = 2\nradix = 4\n')
    switch = Switch(lab, fabric=fabric)
    survey = ["map", "--config", "h2.toml", "-D", "300ms"]
    assert "no fault" in lab.mrc(*survey)
    switch.command("silent p1.h2")
    assert "dead      p1.h2-t0.0" in lab.mrc(*survey, status=1)
    report, _ = lab.run("bw", "-n 100 --data_validation", "--config h0.toml", "--config h2.toml")
    assert report["mrc"]["bytes_verified"] == 100 * 65536


def designs(lab, hosts, bandwidth, capacity, *flags):
    listed = json.loads(lab.mrc("plan", "--hosts", hosts, "--bandwidth", bandwidth,
                                "--switch-capacity", capacity, "--json", *flags))["designs"]
    return {(design["design"], design["planes"]): design for design in listed}


@pytest.mark.parametrize("needs, name, planes, tiers, switches, links", [
    ((131072, "800G", "51.2T"), "multi-plane", 8, 2, 6144, 2097152),
    ((65536, "800G", "51.2T"), "one plane", 1, 3, 5120, 196608),
    ((2048, "800G", "51.2T"), "rail-optimized", 1, 2, 96, 4096),
    ((512, "800G", "51.2T"), "rail-only", 1, 1, 8, 512),
    ((1024, "800G", "51.2T"), "multi-plane", 8, 2, 48, 16384),
    ((64, "400G", "6.4T"), "multi-plane", 4, 1, 4, 256),
    ((65, "100G", "6.4T"), "one plane", 1, 2, 5, 131)])
def test_the_sizes_of_designs(lab, needs, name, planes, tiers, switches, links):
    design = designs(lab, *needs)[name, planes]
    keys = ("tiers", "switches", "links", "hops", "lost_with_nic_link")
    assert [design[key] for key in keys] == [tiers, switches, links, 2 * tiers - 1, 1 / planes]


@pytest.mark.parametrize("hosts", [16, 200, 4096, 131072])
def test_each_designs_file_describes_it(lab, hosts):
    listed = designs(lab, hosts, "800G", "51.2T")
    assert listed["one plane", 1]["fits"] == (hosts <= 65536)
    for design in listed.values():
        if "file" in design:
            summary = json.loads(planned(lab, design["file"], "--json"))
            assert (summary["nics"], summary["switches"]) == (hosts, design["switches_in_file"])
            assert summary["hops"] == design["hops"] and summary["switches"] >= design["switches"]


@pytest.mark.parametrize("flags, said", [
    ("--hosts 8 --switch-capacity 6.4T", "--bandwidth"),
    ("", "--hosts"), ("--bandwidth 400G", "--hosts"),
    ("--hosts 8 --bandwidth 50GB/s --switch-capacity 6.4T", "in bits"),
    ("--hosts 8 --bandwidth 400G --switch-capacity 400G", "raise --switch-capacity")])
def test_incomplete_requirements(lab, flags, said):
    assert said in lab.mrc("plan", *flags.split(), status=2)
