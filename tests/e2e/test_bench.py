"""scripts/bench judges fairly, and its subjects run. No figure here is held to a speed."""
import json
import platform
import subprocess
import sys

import pytest
from conftest import BUILD, FULL, ROOT

sys.path.insert(0, str(ROOT))

from bench.results import judge_all  # noqa: E402
from bench.table import WRITES  # noqa: E402


def samples(bare, ours):
    def of(key, modes):
        return {mode: [{key: value} for value in values] for mode, values in modes.items()}
    return {WRITES.yardstick.command: of("BW_average", bare),
            WRITES.subject.command: of("BW_average", ours)}


def test_like_is_compared_with_like():
    near, far = judge_all([WRITES], samples({"near": [100, 1, 200], "far": [30], "dropped": [1]},
                                            {"near": [95], "far": [24], "dropped": [500]}))
    assert (near.mode, near.ratio, near.met) == ("near", 0.95, True)
    assert (far.mode, far.ratio, far.met) == ("far", 0.8, False)
    assert not judge_all([WRITES], samples({"near": [100]}, {"far": [95]}))


def test_a_ratio_shows_how_sure_it_is():
    steady, noisy = (
        judge_all([WRITES], samples({"near": [100] * 9}, {"near": ours}))[0].interval
        for ours in ([90] * 9, list(range(50, 140, 10))))
    assert steady == (0.9, 0.9) and noisy[0] < 0.85 and noisy[1] > 0.95


def test_idle_qps_and_a_large_buffer(lab):
    report, _ = lab.run("bw", "-n 300 -q 3 -s 5000 --buffer 1M --idle_qps 50")
    assert report["mrc"]["bytes_received"] == 3 * 300 * 5000
    refused = lab.tool("bw", "-q 32 --buffer 1M")
    assert refused.wait() == 2 and "a message for each QP" in refused.output


@pytest.mark.skipif(not FULL, reason="it installs the peers")
def test_every_subject_gives_a_sample(tmp_path):
    subprocess.run([ROOT / "scripts/bench", "--rounds", "1", "--seconds", "0.1", "--most-stolen",
                    "100", "--output", tmp_path], check=True, timeout=1200, cwd=BUILD)
    report = json.loads((tmp_path / "bench.json").read_text())
    assert len(report["samples"]) > 45
    # Only the programs that we are compared with may fail.
    assert [command for command in report["failed"]
            if not command.startswith(("ucx_perftest", "fi_pingpong", "iperf3"))] == []
    # An idle process may use no CPU at all, and instructions are counted only on x86-64.
    figures = {(each["title"], each["mode"]): each["value"] for each in report["results"]
               if each["unit"] != "%"
               and ("instructions" not in each["title"] or platform.machine() == "x86_64")}
    # A job on TCP hangs when its plane is cut, which counts as a rate of 0.
    assert figures and [title for (title, _), value in figures.items() if not value > 0] in (
        [], ["NetPIPE on TCP, 1048576 B, a plane cut"])
