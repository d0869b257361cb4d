"""The tools' rates are true, judged by the known rates and outages of the fault wrapper."""
import random

import pytest
from conftest import FULL, SEED

PLANES = 4
# The wrapper counts these bytes for each frame, beside its payload.
OVERHEAD = 166


def payload_share(size):
    packets = -(-size // 4096)
    return size / (size + packets * OVERHEAD)


def series_bytes(report):
    ends = [0] + [interval["end_seconds"] for interval in report["series"]]
    return sum(interval["gbps"] / 8e-9 * (end - begin)
               for interval, begin, end in zip(report["series"], ends, ends[1:]))


@pytest.mark.parametrize("mix", range(20 if FULL else 2))
def test_the_average_is_the_truth_and_no_rate_exceeds_the_link(lab, mix):
    choose = random.Random(f"{SEED} {mix}")
    size = choose.choice([4096, 20000, 65536, 1 << 20, 8 << 20])
    qps, depth = choose.choice([1, 4, 16]), choose.choice([64, 128, 1000])
    # The truth is known only while the link is full, which takes some hundred packets in flight.
    depth = max(depth, (1 << 20) // size // qps)
    megabits = choose.choice([200, 500, 1000])
    flags = f"-s {size} -q {qps} -t {depth} -Q 1 -D 3 -f 0.5 --report_gbits"
    faults, alive = f"--fault rate={megabits}M", 1.0
    if mix % 2:
        # The outage lasts into the last margin, so the time to recover from it is not measured.
        begin = choose.randrange(1500, 2200)
        faults += f" --fault down={begin}ms..2700ms"
        alive = (begin - 500) / 2000
    link = PLANES * megabits / 1000
    # A host that stalls leaves the link idle, and then a lower figure is the true one. So a run
    # that falls short is repeated, and only --full asks for the whole rate.
    least = 0.95 if FULL else 0.1
    for _ in range(3):
        report = lab.run("bw", flags, client=faults)[0]
        results = report["results"]
        assert results["seconds"] == 2 and results["BW_average"] <= results["BW_peak"] <= link
        assert max(interval["gbps"] for interval in report["series"]) <= link
        ratio = results["BW_average"] / (link * payload_share(size) * alive)
        print(flags, faults, ratio)
        assert ratio < 1.05
        if ratio > least:
            break
    assert ratio > least


def test_the_series_shows_a_dead_plane_and_adds_up_to_the_run(lab):
    report = lab.run("bw", "-n 3000 --reversed",
                     server="--fault rate=500M --fault down=100ms..,plane=2")[0]
    series = report["series"]
    assert series_bytes(report) == pytest.approx(3000 * 65536, rel=0.02)
    assert sum(interval["resends"] for interval in series) == report["mrc"]["packets_resent"] > 0
    busy = [interval["plane_shares"] for interval in series if any(interval["plane_shares"])]
    assert all(sum(shares) == pytest.approx(1) for shares in busy)
    assert max(shares[2] for shares in busy[:10]) > 0.1 and busy[-2][2] == 0


@pytest.mark.parametrize("flags", ["-s 8M -q 16", "-s 16M -q 4 -b --data_validation",
                                   "-s 16M -q 4 --write_with_imm"])
def test_a_timed_run_does_not_wait_for_its_backlog(lab, flags):
    """Each end could have 64 MiB or more in flight, which would take this link 13 s."""
    report = lab.run("bw", f"{flags} -D 0.4 --fault rate=10M")[0]
    assert 0 < report["mrc"]["bytes_received"] < 32 << 20
    assert report["results"]["BW_average"] > 0


def test_the_round_after_cancelled_writes_has_the_right_data(lab):
    ends = lab.pair("bw", "-s 1M -q 8 -D 0.1 --run_infinitely --data_validation --fault rate=30M")
    ends[1].await_that(lambda output: output.count("\n 1048576 ") >= 3)
    ends[1].popen.terminate()
    assert [end.wait() for end in ends] == [0, 0], ends[0].output + ends[1].output


def test_a_timed_latency_test_covers_an_outage(lab):
    results = lab.run("lat", "-D 1 -f 0.1", client="--fault delay=1ms --fault down=300ms..1s")[0]
    results = results["results"]
    assert results["t_max"] > 300_000
    assert results["tps_average"] * 0.8 == pytest.approx(results["n_iterations"], abs=2)
