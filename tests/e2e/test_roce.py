"""The model of RoCEv2 behaves as RoCEv2 is known to, and is compared with MRC fairly."""
import json
import re
import subprocess
from collections import Counter
from statistics import mean

import pytest
from conftest import BUILD, FULL, ROOT, SEED
from test_scenarios import in_links, link_goodput

FLOW = 'workload = [{kind = "flow", from = 0, to = 4}]\n'
INCAST = '{kind = "incast", to = 0, hosts = [4, 8, 12, 16, 20, 24, 28]}'


@pytest.fixture
def sim(tmp_path):
    def run(text, *flags, status=0):
        (tmp_path / "s.toml").write_text(text)
        done = subprocess.run([BUILD / "mrc", "sim", tmp_path / "s.toml", f"--seed={SEED}", *flags],
                              capture_output=True, text=True, timeout=1200)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout) if "--json" in flags else done.stdout + done.stderr
    return run


@pytest.fixture
def roce(sim):
    def run(text, duration="10ms", fabric="radix = 8", status=0, **settings):
        keys = ", ".join(f"{key} = {json.dumps(value)}" for key, value in settings.items())
        head = f'duration = "{duration}"\nsample = "100us"\n' if duration else ""
        return sim(f"{head}fabric = {{{fabric}}}\nroce = {{{keys}}}\n{text}", "--transport=roce",
                   "--json", status=status)
    return run


def rates(result, start_us=1000):
    return [in_links(result, start_us, result["duration_us"], flow) for flow in result["flows"]]


def link(result, name, direction):
    return next(each for each in result["links"]
                if (each["link"], each["direction"]) == (name, direction))


@pytest.mark.parametrize("qps", [1, 16])
@pytest.mark.parametrize("fabric", [
    "radix = 8", "radix = 8, planes = 8", 'radix = 8, kind = "one-tier"',
    'radix = 4, kind = "three-tier"'])
def test_one_flow_reaches_line_rate(roce, fabric, qps):
    result = roce(FLOW, "2ms", fabric, qps=qps)
    assert rates(result, 100)[0] == pytest.approx(1, abs=0.005)
    assert result["roce"]["packets_resent"] == result["roce"]["pauses"] == 0


@pytest.mark.parametrize("dcqcn", [True, False])
def test_an_incast_under_pfc_drops_nothing_and_keeps_the_bottleneck_busy(roce, dcqcn):
    text = f"workload = [{INCAST}]"
    result = roce(text, "50ms", dcqcn=dcqcn, buffer="4M")
    assert result["roce"]["pauses"] > 0
    assert result["roce"]["packets_dropped"] == result["roce"]["packets_resent"] == 0
    assert sum(rates(result)) > 0.8
    assert roce(text, dcqcn=dcqcn, buffer="1M", pfc=False)["roce"]["packets_dropped"] > 0


def test_flows_on_one_bottleneck_converge_to_fair_shares(roce):
    flows = ", ".join(f'{{kind = "flow", from = {host}, to = 0, start = "{5 * host}ms"}}'
                      for host in range(1, 5))
    result = roce(f"workload = [{flows}]", "400ms", 'radix = 8, kind = "one-tier"')
    shares = rates(result, 300_000)
    assert sum(shares) > 0.9 and sum(shares) ** 2 / (4 * sum(x * x for x in shares)) > 0.97
    assert result["roce"]["ecn_echoes"] > 0


def test_pauses_spread_to_a_victim(roce):
    """The victim shares an uplink with one sender of the incast, which needs little of it."""
    text = f'workload = [{{kind = "flow", from = 5, to = 9}}, {INCAST}]'
    fabric = "radix = 8, t1s = 1"
    paused = roce(text, fabric=fabric, dcqcn=False)
    assert link(paused, "p0.h5-t0.1", "up")["pauses"] > 0 and rates(paused, 5000)[0] < 0.3
    assert rates(roce(text, "40ms", fabric), 30000)[0] > 2 * rates(paused, 5000)[0]


def test_ecmp_collisions_give_each_flow_its_share_of_a_link(roce):
    """Eight flows go from one T0 to another, so only their uplinks can be shared."""
    flows = ", ".join(f'{{kind = "flow", from = {host}, to = {host + 8}}}' for host in range(8))
    text, fabric = f"workload = [{flows}]", "radix = 16, hosts = 16"
    # With one packet for each flow, the packets on a link count its flows.
    counted = roce(text.replace("}", ", size = 1}"), None, fabric)
    counts = [each["data_packets"] for each in counted["links"]
              if each["link"].startswith("p0.t0.0-") and each["direction"] == "up"]
    assert sum(counts) == 8
    predicted = sorted(1 / count for count in counts for _ in range(count))
    measured = rates(roce(text, fabric=fabric, dcqcn=False), 5000)
    assert sorted(measured) == pytest.approx(predicted, rel=0.1)


def test_ecmp_hashes_evenly(roce):
    result = roce('workload = [{kind = "all-to-all", size = 1}]', None, "radix = 16, hosts = 64")
    counts = [each["data_packets"] for each in result["links"]
              if "-t1" in each["link"] and each["direction"] == "up"]
    # The counts are binomial: each T0 spreads 448 flows over 8 uplinks.
    assert mean(counts) == 56 and 20 < mean((count - 56) ** 2 for count in counts) < 100


@pytest.mark.parametrize("loss", [0.001, 0.01, 0.03])
@pytest.mark.parametrize("delay_us", [1, 4])
def test_goodput_under_loss_matches_go_back_n(roce, loss, delay_us):
    fault = f'fault = [{{target = "p0.h4", loss = {loss}, direction = "down"}}]'
    result = roce(FLOW + fault, "200ms", f'radix = 8, delay = "{delay_us}us"', timeout="50us")
    packet_us = 4096 * 8e-3 / link_goodput(result)
    # The NAK is for the packet after the lost one. A lost resend is found only by the timeout.
    window = (8 * delay_us + 4 * packet_us) / packet_us + 1
    expected = (1 - loss) / (1 - loss + loss * ((1 - loss) * window + loss * 50 / packet_us))
    assert rates(result)[0] == pytest.approx(expected, rel=0.05)


SPINES = """workload = [{kind = "permutation", shift = 4}]
    fault = [{target = "p1.t1.2", at = "1ms", %s}]"""


@pytest.mark.parametrize("kind", ["silent", "down"])
def test_flows_stall_until_routing_converges(roce, kind):
    result = roce(SPINES % f'kind = "{kind}"', "8ms", "radix = 8, planes = 2", convergence="2ms",
                  timeout="100us", qps=2)
    assert result["faults"][0]["crossed"] and result["roce"]["paths_moved"] > 0
    assert min(rates(result, 6000)) > 0 and result["roce"]["qp_errors"] == 0
    if kind == "silent":
        assert result["roce"]["timeouts"] > 0 and 500 < result["stall_us"] < 4200


def test_a_qp_fails_when_its_retries_run_out(roce):
    result = roce(FLOW.replace("}", ', size = "8M"}') +
                  'fault = [{target = "p0.h4", kind = "down", at = "100us"}]', None, status=1)
    assert result["roce"]["timeouts"] == 8 and "retries" in result["flows"][0]["failure"]
    assert result["data_until_us"] < 110 < 255_000 < result["duration_us"]


@pytest.mark.parametrize("qps", [1, 3, 16])
@pytest.mark.parametrize("pfc", [True, False])
def test_every_byte_of_every_workload_arrives_once(roce, qps, pfc):
    kinds = ['"ring-all-reduce"', '"all-to-all"',
             '"permutation", posted = 5000', '"incast", to = 1']
    text = "workload = [%s]\n" % ", ".join(f"{{kind = {kind}, size = 1_300_001}}" for kind in kinds)
    result = roce(text + 'fault = [{target = "p0", loss = "0.5%"}]', None, "radix = 4", qps=qps,
                  pfc=pfc, buffer="256K")
    assert Counter(flow["bytes"] for flow in result["flows"]) == {14 * 162501: 8, 1300001: 71}
    assert all(flow["completion_us"] for flow in result["flows"])


FOUR_PLANES = """fabric = {radix = 16, hosts = 64, planes = 4}
    workload = [{kind = "permutation", size = "2M"}]
    """


def test_both_baselines_have_the_capacity_of_all_planes(sim):
    for flag in ("--baseline", "--transport=roce"):
        result = sim(FOUR_PLANES, flag, "--json")
        assert (result["fabric"]["planes"], result["fabric"]["link_gbps"]) == (1, 400)
        assert min(flow["completion_us"] for flow in result["flows"]) < 2 ** 21 * 8e-3 / 280
        assert "1 × 400G (the capacity of the file's 4 planes)" in sim(FOUR_PLANES, flag)


def test_a_loss_on_each_plane_is_not_compounded(sim):
    faults = ", ".join(f'{{target = "p{plane}.h*", loss = "1%"}}' for plane in range(4))
    each, one = (sim(f"{FOUR_PLANES}fault = [{text}]", "--transport=roce", "--json")
                 for text in (faults, '{target = "p*.h*", loss = "1%"}'))
    assert each["roce"] == one["roce"] and one["roce"]["packets_resent"] > 0


def test_the_summaries_have_the_same_lines(sim):
    text = FOUR_PLANES + 'fault = [{target = "p0.h1", loss = "1%"}]'
    ours, theirs = (re.findall(r"^  (\w+)", sim(text, f"--transport={name}"), re.M)
                    for name in ("mrc", "roce"))
    assert ours == theirs and {"Pauses", "Stall", "Completion"} < set(ours)


def test_a_comparison_says_when_no_flow_crossed_a_fault(sim, tmp_path):
    text = ('fabric = {radix = 8, planes = 2}\nworkload = [{kind = "flow", from = 0, to = 4, '
            'size = "8M"}]\nfault = [{target = "p1.t0.0-t1.%d", kind = "silent", at = "50us", '
            'direction = "up"}]')
    page = tmp_path / "page.html"
    tables = [sim(text % t1, "--compare", "--report", page) for t1 in range(4)]
    missed = [table.count("no flow crossed it") for table in tables]
    assert sorted(missed) in ([0, 1, 1, 1], [0, 0, 1, 1])
    assert all("same host bandwidth, bisection and path MTU" in table for table in tables)
    assert any(re.search(r"Stall after a fault .* 6\d\.\d+ ms", table) for table in tables)
    assert all(name in page.read_text() for name in ("MRC: 100%", "RoCEv2: 100%"))
    both = sim(text % 0, "--compare", "--json", "--qps=4")
    assert both["mrc"]["bytes_checked"] == both["roce"]["bytes_checked"] == 8 << 20


def test_the_failure_of_a_t1_is_compared_only_where_a_flow_crosses_it(sim):
    text = (ROOT / "config/scenarios/t1-failure.toml").read_text().replace("10ms", "4ms")
    both = sim(text, "--compare", "--json", "--qps=128")
    assert both["mrc"]["faults"][0]["crossed"] and both["roce"]["faults"][0]["crossed"]
    assert both["mrc"]["stall_us"] < 10 and both["roce"]["stall_us"] > 1000
    baseline = sim(text, "--baseline", "--json")
    assert baseline["faults"][0]["crossed"] == (baseline["mrc"]["packets_resent"] > 0)


@pytest.mark.parametrize("flags, text, said", [
    ("--qps 4", "", "--transport roce"), ("--compare --baseline", "", "excludes"),
    ("--transport tcp", "", "roce"), ("--compare --qps 0", "", "qps"),
    ("--compare", "roce = {qp = 2}", "qps"), ("--compare", 'roce = {ecn_from = "1G"}', "ecn_to"),
    ("--compare", 'roce = {timeout = "0us"}', "timeout")])
def test_bad_input_is_named(sim, flags, text, said):
    assert said in sim(FOUR_PLANES + text, *flags.split(), status=2)


@pytest.mark.skipif(not FULL, reason="it runs every row of the table; part of --full")
def test_the_table_of_the_docs_is_what_the_simulator_gives():
    done = subprocess.run([ROOT / "scripts/compare-roce"], capture_output=True, text=True,
                          timeout=3600, check=True)
    assert done.stdout.count("\n") > 8 and done.stdout in (ROOT / "docs/simulator.md").read_text()
