"""The scenarios of docs/simulator.md, in virtual time. Each test's figures go to FIGURES."""
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

import pytest
from conftest import BUILD, FULL, ROOT, SEED

SCENARIOS = ROOT / "config/scenarios"
FIGURES = BUILD / "scenario-figures"
# Each value of MRC_TEST_SEED has five seeds of its own: 1 has 1 to 5, and 2 has 6 to 10.
FIVE_SEEDS = [5 * ((int(SEED) - 1) % 2 ** 32) + offset for offset in range(1, 6)]
SEEDS = FIVE_SEEDS if FULL else FIVE_SEEDS[:1]
each_seed = pytest.mark.parametrize("seed", SEEDS)


def current_test():
    return os.environ["PYTEST_CURRENT_TEST"].split("::")[1].split()[0]


@pytest.fixture(autouse=True)
def forget_earlier_figures():
    FIGURES.mkdir(exist_ok=True)
    (FIGURES / f"{current_test()}.txt").unlink(missing_ok=True)


def simulate(name, seed, *flags, directory=SCENARIOS):
    done = subprocess.run([BUILD / "mrc", "sim", directory / f"{name}.toml", "--json",
                           f"--seed={seed}", *flags], capture_output=True, text=True,
                          timeout=3600 if FULL else 1200)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["data_is_right"] and result["bytes_checked"] > 0
    assert result["mrc"]["qp_errors"] == 0
    return result


def shown(label, figure):
    with (FIGURES / f"{current_test()}.txt").open("a") as figures:
        print(current_test(), label, f"{figure:.4g}", file=figures)
    return figure


def link_goodput(result):
    fabric = result["fabric"]
    return fabric["link_gbps"] * fabric["payload_bytes"] / fabric["frame_bytes"]


def in_links(result, start_us, end_us, series=None):
    """The mean goodput over that time, in links' worth."""
    step = result["sample_us"]
    samples = (series or result)["gbps"][round(start_us / step):round(end_us / step)]
    return mean(samples) / link_goodput(result)


def resent_percent(result):
    totals = result["mrc"]
    return 100 * totals["packets_resent"] / (totals["packets_sent"] - totals["packets_resent"])


@each_seed
@pytest.mark.parametrize("name", ["one-qp-same-t0", "one-qp-across-t1"])
def test_one_qp_fills_eight_planes(name, seed):
    result = simulate(name, seed)
    assert shown(name, in_links(result, 100, 2000) / 8) >= 0.99
    planes = [plane["packets_sent"] for plane in result["mrc"]["planes"]]
    assert shown("spread", max(planes) / min(planes) - 1) <= 0.01


@each_seed
@pytest.mark.parametrize("name, repair_us, evs", [
    ("link-failure", 3000, 1), ("t1-failure", 3000, 1), ("flapping-links", 10000, 8)])
def test_dead_paths_are_left_and_taken_back(name, repair_us, evs, seed):
    result = simulate(name, seed)
    dead = result["dead_evs"]
    assert len(dead) == evs
    lingered = max(ev["last_use_us"] - ev["first_loss_us"] for ev in dead)
    assert shown(f"{name}: rtts", lingered / result["fabric"]["base_rtt_us"]) <= 3
    assert shown("rate", in_links(result, 1000, repair_us) / 8) >= 0.97
    assert all(len(ev["returns_us"]) == 1 for ev in dead)
    delays = [ev["returns_us"][0] - repair_us for ev in dead]
    assert min(delays) > 0 and shown("back_us", max(delays)) <= 10000


@each_seed
def test_the_receivers_links_die(seed):
    result = simulate("nic-links", seed)
    for start, end, links in ((1000, 2500, 7), (2500, 4000, 4)):
        assert shown(f"nic-{links}", in_links(result, start + 200, start + 300) / links) >= 0.97
        assert in_links(result, start + 200, end) / links >= 0.97


@each_seed
def test_a_lossy_path_loses_its_share(seed):
    results = simulate("lossy-path", seed), simulate("lossy-path", seed, "--no-faults")
    lossy, clean = (next(link["data_packets_in_second_half"] for link in result["links"]
                         if (link["link"], link["direction"]) == ("p0.t0.0-t1.0", "up"))
                    for result in results)
    assert shown("lossy", results[0]["bytes_checked"] / results[1]["bytes_checked"]) >= 0.98
    assert shown("share", lossy / clean) < 0.1


def test_ring_all_reduce_under_loss(tmp_path):
    for name in ("ring-light-loss", "ring-heavy-loss"):
        text = (SCENARIOS / f"{name}.toml").read_text()
        if not FULL:  # An eighth of the hosts take steps of the same size.
            text = text.replace("= 64", "= 8").replace("1_000_000_000", "125_000_000")
        (tmp_path / f"{name}.toml").write_text(text)
    with ThreadPoolExecutor() as pool:
        clean, light, heavy = pool.map(
            lambda run: simulate(tmp_path / run[0], SEED, *run[1:])["duration_us"],
            [["ring-light-loss", "--no-faults"], ["ring-light-loss"], ["ring-heavy-loss"]])
    figures = shown("light", clean / light), shown("heavy", clean / heavy)
    assert 1 > figures[0] >= 0.95 and figures[0] > figures[1] >= 0.85


# The reference is htsim's last completion over its ideal, and its resends, as means of five seeds.
@pytest.mark.parametrize("name, flows_per_link, reference, margin, resent", [
    ("permutation", 1, 203 / 179, 1.07, 0.2), ("slow-spine", 4 / 3.25, 345 / 219, 1.07, 7.3),
    ("incast-7", 7, 1217 / 1202, 1.03, 6.8), ("incast-28", 28, 4808 / 4780, 1.03, 10.5)])
def test_congestion_against_htsim(name, flows_per_link, reference, margin, resent):
    results = [simulate(name, seed) for seed in FIVE_SEEDS]
    ideal = flows_per_link * 2 ** 21 * 8 / link_goodput(results[0]) / 1e3 + 9
    last = mean(max(flow["completion_us"] for flow in result["flows"]) for result in results)
    figures = shown(name, last / ideal), shown("resent", mean(map(resent_percent, results)))
    assert figures[0] <= reference * margin and figures[1] <= resent


@each_seed
def test_an_incast_spares_a_victim_and_is_fair(seed):
    result = simulate("incast-victim", seed)
    victim, *seven = (in_links(result, 1000, 10000, flow) for flow in result["flows"])
    assert shown("victim", victim) >= 0.97
    assert shown("jain", sum(seven) ** 2 / (7 * sum(rate ** 2 for rate in seven))) >= 0.98


@pytest.mark.parametrize("senders", [2, 8])
def test_an_incast_fills_the_last_link_fairly(tmp_path, senders):
    (tmp_path / "incast.toml").write_text(f"""duration = "10ms"
        fabric = {{radix = 8, hosts = 32}}
        switch = {{last_hop_ecn = true}}
        workload = [{{kind = "incast", to = 0, hosts = {list(range(4, 4 + 3 * senders, 3))}}}]""")
    result = simulate("incast", SEED, directory=tmp_path)
    rates = [in_links(result, 1000, 10000, flow) for flow in result["flows"]]
    assert shown("sum", sum(rates)) >= 0.97
    assert shown("jain", sum(rates) ** 2 / (senders * sum(rate ** 2 for rate in rates))) >= 0.95


@pytest.mark.parametrize("senders, radix, kibibytes", [(63, 16, 256), (63, 16, 1024)] + FULL * [
    (255, 32, 256), (255, 32, 1024), (511, 32, 256), (1023, 64, 256), (1023, 64, 1024)])
def test_a_large_incast_takes_near_the_ideal_time(tmp_path, senders, radix, kibibytes):
    (tmp_path / "incast.toml").write_text(f"""fabric = {{radix = {radix}, hosts = {senders + 1}}}
        workload = [{{kind = "incast", to = 0, size = "{kibibytes}K"}}]""")
    result = simulate("incast", SEED, directory=tmp_path)
    ideal = senders * kibibytes * 1024 * 8 / link_goodput(result) / 1e3 + 9
    last = max(flow["completion_us"] for flow in result["flows"])
    totals = result["mrc"]
    resends = shown("resends", totals["packets_resent"] / totals["packets_sent"])
    assert shown("time", last / ideal) <= 1.2
    assert resends < 0.3 or kibibytes < 1024


@each_seed
def test_a_slow_receiver_slows_the_sender(seed):
    result = simulate("slow-receiver", seed)
    assert shown("receiver", in_links(result, 0, 10000) / 0.5) >= 0.9
    assert shown("resent", resent_percent(result)) < 1
    assert result["mrc"]["evs_retired"] == 0 and result["mrc"]["penalties_sent"] > 0


@each_seed
def test_a_slow_plane_does_not_hold_the_others(seed):
    assert shown("slow-plane", in_links(simulate("slow-plane", seed), 0, 4000) / 3.25) >= 0.9


@each_seed
def test_two_sites(seed):
    assert shown("sites", in_links(simulate("two-sites", seed), 5000, 20000)) >= 0.9


def test_one_ev_per_qp_collides():
    sprayed, single = (simulate("permutation", SEED, *flags) for flags in ((), ("--baseline",)))
    assert shown("baseline", single["duration_us"] / sprayed["duration_us"]) > 1.5


def test_a_seed_decides_the_whole_run():
    first, again, other = (simulate("all-to-all", seed, "--scale=0.25") for seed in (7, 7, 8))
    assert first == again and first["links"] != other["links"]
    assert len(first["flows"]) == 32 * 31


@pytest.mark.skipif(not FULL, reason="large; part of --full")
def test_a_thousand_hosts():
    assert len(simulate("permutation-1024", SEED)["flows"]) == 1024
