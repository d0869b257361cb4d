"""The table and the JSON file."""
import re
import signal

import pytest


def test_bandwidth_table_and_json_agree(lab):
    report, output = lab.run("bw", "-n 1000 -q 2 --report_gbits --cpu_util -F -x 3 -i 1 -d mrc0")
    assert "BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]    CPU_Util[%]" in output
    assert "driver net_memif" in output
    results = report["results"]
    peak, average = map(float, re.search(r"^ 65536 +2000 +(\S+) +(\S+)", output, re.M).groups())
    assert peak >= average == pytest.approx(results["BW_average"], abs=0.01)
    assert results["BW_average"] == pytest.approx(results["MsgRate"] * 65536 * 8e-3)
    assert report["test_info"]["test"] == "RDMA_Write_BW_Test"
    assert report["mrc"]["evs_used"] == 128
    assert report["mrc"]["packets_sent"] - report["mrc"]["packets_resent"] == 32000
    assert len(report["mrc"]["planes"]) == 4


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


def test_a_run_without_end_prints_rows_until_interrupted(lab):
    server, client = lab.pair("bw", "--run_infinitely -D 0.1 -s 1000 -b")
    client.await_output("\n 1000 ")
    rows = client.output
    client.await_output(rows + " 1000 ")
    client.popen.send_signal(signal.SIGINT)
    assert (client.wait(), server.wait()) == (1, 1)
    assert "interrupted by SIGINT" in server.output
    assert "BW_average" in (lab.directory / "perftest_out.json").read_text()
