"""The table and the JSON file."""
import json
import re
import signal

import pytest


def test_bandwidth_table_and_json_agree(lab):
    report, output = lab.run("bw", "-n 1000 -q 2 --report_gbits --cpu_util -F -x 3 -i 1 -d mrc0")
    assert "BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]    CPU_Util[%]" in output
    assert "driver mrc_ring" in output
    assert re.search(r"Addresses +: fd00:6d:7263::[12] here", output)
    results = report["results"]
    peak, average = map(float, re.search(r"^ 65536 +2000 +(\S+) +(\S+)", output, re.M).groups())
    assert peak >= average == pytest.approx(results["BW_average"], abs=0.01)
    assert results["BW_average"] == pytest.approx(results["MsgRate"] * 65536 * 8e-3)
    assert report["test_info"]["test"] == "RDMA_Write_BW_Test"
    assert report["mrc"]["evs_used"] == 128
    assert report["mrc"]["packets_sent"] - report["mrc"]["packets_resent"] == 32000
    assert len(report["mrc"]["planes"]) == 4


def test_both_ends_print_one_result_and_flag_a_short_run(lab):
    ends = lab.pair("bw", "-n 1 -s 1")
    assert [end.wait() for end in ends] == [0, 0]
    rows = {re.search(r"^ 1 +1 .*", end.output, re.M)[0] for end in ends}
    seconds = json.loads((lab.directory / "perftest_out.json").read_text())["results"]["seconds"]
    assert len(rows) == 1 and ("too short to trust" in ends[1].output) == (seconds < 0.01)


def test_the_units_are_the_ones_named(lab):
    report, output = lab.run("bw", "-n 100")
    assert "BW average[MiB/sec]" in output and report["test_info"]["BW_unit"] == "MiB/sec"
    results = report["results"]
    assert results["BW_average"] == pytest.approx(100 * 65536 / 2 ** 20 / results["seconds"])
    helper = lab.tool("lat", "--help")
    assert helper.wait() == 0 and "half a round trip" in helper.output


def test_a_sweep_with_output_has_every_size(lab):
    report, output = lab.run("bw", "-a -n 2 --output message_rate")
    assert [float(line) for line in output.split()] == pytest.approx(
        [row["msgRate_avg"] for row in report["sweep"]], abs=1e-5)
    assert len(report["sweep"]) == 23


def test_latency_figures_come_from_the_listed_samples(lab):
    report, output = lab.run("lat", "-n 101 -H --perform_warm_up")
    samples = [float(value) for value in re.findall(r"^\d+, (\S+)$", output, re.M)]
    assert len(samples) == 101 and samples == sorted(samples)
    results = report["results"]
    assert [results[key] for key in ("t_min", "t_typical", "t_max", "t_avg")] == pytest.approx(
        [samples[0], samples[50], samples[-1], sum(samples) / 101], abs=0.01)


@pytest.mark.parametrize("tool, flags, key", [("bw", "-N --output bandwidth", "bw_avg"),
                                              ("lat", "-D 0.2 --output=latency", "avg_lat")])
def test_output_prints_one_figure(lab, tool, flags, key):
    report, output = lab.run(tool, flags)
    assert float(output) == pytest.approx(report["results"][key], abs=1e-5)


def test_a_rate_limit_is_never_exceeded(lab):
    results = lab.run("bw", "-n 200 --rate_limit 1000 --rate_units p")[0]["results"]
    assert results["seconds"] >= 0.2 and results["MsgRate"] <= 0.001 + 1e-12


@pytest.mark.parametrize("tool, stopped, number", [
    ("bw", [1], signal.SIGINT), ("bw", [0], signal.SIGTERM), ("bw", [0, 1], signal.SIGINT),
    ("lat", [1], signal.SIGINT)])
def test_a_run_without_end_prints_rows_until_interrupted(lab, tool, stopped, number):
    ends = lab.pair(tool, "--run_infinitely -D 0.1 -s 1000" + " -b" * (tool == "bw"))
    ends[1].await_that(lambda output: output.count("\n 1000 ") >= 2)
    for index in stopped:
        ends[index].popen.send_signal(number)
    for end in ends:
        assert end.wait() == 0 and "failed" not in end.output, end.output
        assert f"interrupted by {number.name}" in end.output
    assert json.loads((lab.directory / "perftest_out.json").read_text())["series"]


@pytest.mark.parametrize("flags", ["-D 100", "--run_infinitely -D 0.1 --limit_bw 1e9"])
def test_an_interrupted_run_fails_if_it_has_an_end_or_misses_its_limit(lab, flags):
    ends = lab.pair("bw", flags)
    for end in ends:
        end.await_output("\n 65536 " if "limit" in flags else "#bytes")
    ends[1].popen.send_signal(signal.SIGINT)
    assert [end.wait() for end in ends] == [1, 1]
