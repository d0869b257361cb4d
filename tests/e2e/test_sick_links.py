"""Verified transfers over links that are slow, late, lossy or half broken, and what is said."""
import re

import pytest
from conftest import FULL, SEED
from network import join
from operations import UNTIL_STOPPED, await_shares, await_status, stop_transfer


@pytest.mark.parametrize("fault", ["rate=1G,queue=4", "rate=1G,queue=1", "rate=200M,queue=8"])
def test_a_transfer_through_shallow_queues_ends(lab, fault):
    for run in range(10 if FULL else 1):
        lab.environment["MRC_FAULT_SEED"] = str(int(SEED) + run)
        totals = lab.run("bw", f"-n 200 --data_validation --fault {fault}")[0]["mrc"]
        assert totals["bytes_verified"] == 200 * 65536 and totals["packets_resent"] > 0


@pytest.mark.parametrize("fault, symptom", [("rate=10M", "slow"), ("delay=20ms", "slow"),
                                            ("corrupt=50%", "lossy"), ("loss=100%", "silent")])
def test_a_sick_plane_is_named_in_the_log_and_by_mrc_stat(lab, fault, symptom):
    ends = lab.pair("bw", UNTIL_STOPPED, client=f"--fault {fault},plane=1")
    line = re.compile(rf"[Pp]lane 1 to \S+ is {symptom}: ")
    ends[1].await_that(line.search)
    status = await_status(lab, ends[1], lambda status: (1, symptom, 1) in [
        (sick["plane"], sick["symptom"], sick["qps"]) for sick in status["sick_planes"]])
    sent = [plane["packets_sent"] for plane in status["planes"]]
    assert sent[1] < 0.1 * max(sent)
    look = ["stat", "-i", "10ms", "--pid", ends[1].popen.pid]
    assert re.search(r"Plane 1 to \S+ is \w+: ", lab.mrc(*look))
    assert re.search(r'^mrc_plane_sick_qps\{.*plane="1",symptom="\w+"\} 1$',
                     lab.mrc(*look, "--prometheus"), re.M)
    stop_transfer(lab, ends)
    assert len(line.findall(ends[1].output)) == 1


def test_a_transfer_leaves_a_plane_with_a_small_mtu_and_says_so(net):
    join(net, "bridge")
    net.shell("ip link set a1 mtu 1500", "middle")
    ends = net.start_transfer("-n 2000")
    totals = net.finish(ends)
    assert totals["mtu"] == 4096 and totals["packets_resent"] < 0.05 * totals["packets_sent"]
    assert re.search(r"plane 1 to fd00::1 has too small an MTU.* 4188 ", ends[1].output)


def test_many_qps_on_healthy_planes_report_no_sick_plane(lab):
    ends = lab.pair("bw", "-q 128 -t 2 -D 2")
    assert [end.wait() for end in ends] == [0, 0]
    assert "warning: plane" not in ends[1].output


def test_equal_planes_carry_equal_shares_under_loss(lab):
    ends = lab.pair("bw", f"{UNTIL_STOPPED} --progress 200ms --fault loss=1%")
    # A process that loses its core in mid-burst makes some planes late, and they are then spared
    # for a while. The shares must become even again, also after the first round.
    ends[1].await_that(lambda output: output.count("\n 65536 ") >= 2)
    await_shares(ends[1], lambda shares: min(shares) > 0.9 * max(shares))
    assert stop_transfer(lab, ends)["packets_resent"] > 0
