"""Verified transfers, on a sound link and on a faulty one."""
import pathlib

import pytest
from conftest import BUILD, FULL
from network import Network
from operations import UNTIL_STOPPED, await_shares, stop_transfer

EVERY_FAULT = "--fault loss=1% --fault reorder=10% --fault dup=1% --fault corrupt=0.1%"
SWEEP = [2 ** power for power in range(1, 24)]


@pytest.mark.parametrize("tool, directions", [("bw", 1), ("lat", 2)])
@pytest.mark.parametrize("faults", ["", EVERY_FAULT])
def test_every_size_is_verified(lab, tool, directions, faults):
    count = 100 if FULL else 10
    report, _ = lab.run(tool, f"-a -n {count} --data_validation {faults}")
    assert [row["MsgSize"] for row in report["sweep"]] == SWEEP
    assert {row["n_iterations"] for row in report["sweep"]} == {count}
    assert report["mrc"]["bytes_verified"] == directions * count * sum(SWEEP)
    assert report["mrc"]["evs_used"] >= 128
    assert (report["mrc"]["drops"]["bad_icrc"] > 0) == bool(faults)


@pytest.mark.parametrize("flags, messages", [
    ("-s 1", 200), ("-s 4095 -Q 7", 200), ("-s 4097 -b", 400), ("-s 8193 -q 5 -l 8", 1000),
    ("-s 65537 -m 256 --reversed", 200), ("-s 100 -I 128 -t 1", 200), ("-s 3000 -e -b -q 2", 800),
    ("-s 64 --write_with_imm -r 1", 200), ("-s 9000 --write_with_imm -r 5 -b -q 3 -l 4", 1200),
])
def test_bandwidth_flags_under_faults(lab, flags, messages):
    report, _ = lab.run("bw", f"-n 200 --data_validation {EVERY_FAULT} {flags}")
    assert report["mrc"]["bytes_verified"] == messages * report["results"]["MsgSize"]


@pytest.mark.parametrize("flags", ["-s 1", "-s 4097 -m 1024", "-s 9000 --write_with_imm -e -r 1"])
def test_latency_misses_no_arrival_as_its_marks_wrap(lab, flags):
    report, _ = lab.run("lat", f"-n 600 --data_validation {EVERY_FAULT} {flags}")
    assert report["mrc"]["bytes_verified"] == 1200 * report["results"]["MsgSize"]


@pytest.mark.parametrize("timeout", [8, 18])
def test_loss_is_resent_once(lab, timeout):
    totals = lab.run("bw", f"-n 10000 -u {timeout} --fault loss=1%")[0]["mrc"]
    assert totals["packets_sent"] - totals["packets_resent"] == 160000
    assert 0.008 < totals["packets_resent"] / totals["packets_sent"] < 0.02


def test_a_lost_acknowledgement_costs_no_resend(lab):
    totals = lab.run("lat", "-n 10000 --fault loss=1%")[0]["mrc"]
    assert 0.005 < totals["packets_resent"] / totals["packets_sent"] < 0.018


def test_a_late_plane_is_not_loss(lab):
    totals = lab.run("bw", "-n 30000 --fault delay=100us,plane=1")[0]["mrc"]
    assert totals["packets_resent"] < 0.001 * totals["packets_sent"]
    assert totals["packets_out_of_order"] > 0


def test_a_plane_is_left_while_down_and_then_taken_back(lab):
    # The outage recurs, so a process that is kept from its core during one meets the next.
    outages = " ".join(f"--fault down={at}.1s..{at}.6s,plane=2" for at in range(0, 60, 2))
    ends = lab.pair("bw", f"{UNTIL_STOPPED} --progress 50ms", client=outages)
    await_shares(ends[1], lambda shares: shares[2] == 0 and sum(shares) > 99)
    await_shares(ends[1], lambda shares: 20 < shares[2] < 30)
    assert stop_transfer(lab, ends)["planes"][2]["times_avoided"] > 0


def test_many_qps(lab):
    report, _ = lab.run("bw", "-q 4096 -n 5 -t 8 -s 5000 --data_validation")
    assert report["mrc"]["bytes_verified"] == 4096 * 5 * 5000


@pytest.mark.skipif(not FULL, reason="8 GiB of buffers; part of --full")
@pytest.mark.parametrize("flags", ["-s 2G -n 2", "-s 1024M -q 4 -n 1"])
def test_gigabytes(lab, flags):
    assert lab.run("bw", f"{flags} --data_validation")[0]["mrc"]["bytes_verified"] == 2 ** 32


def test_planes_that_do_not_connect_are_listed_and_left_out(lab):
    report, output = lab.run("bw", "-n 100 --data_validation",
                             lab.memif_config("server", "fd00::1", planes=2),
                             lab.memif_config("client", "fd00::2", planes=3))
    assert "no link on net_memif2" in output
    assert [plane["packets_sent"] > 0 for plane in report["mrc"]["planes"]] == [True, True, False]


def test_a_kernel_without_ipv6(lab):
    network = Network(lab)
    network.shell("ip link set lo up")
    lab.prefix = [str(word) for word in network.enter]
    lab.environment["LD_PRELOAD"] = str(BUILD / "tests/libno_ipv6.so")
    server = lab.tool("bw", "-n 10")
    server.await_output("Waiting")
    ipv4_sockets = pathlib.Path(f"/proc/{server.popen.pid}/net/tcp").read_text()
    assert f"00000000:{lab.port:04X}" in ipv4_sockets
    assert [lab.tool("bw", "-n 10 127.0.0.1").wait(), server.wait()] == [0, 0]


def test_paths_with_spaces(lab):
    directory = lab.directory / "my files"
    directory.mkdir()
    ends = []
    for role, number, host in (("server", 1, "--bind_source_ip"), ("client", 2, "--out_json")):
        lab.memif_config(role, f"fd00::{number}")
        config = (lab.directory / f"{role}.toml").rename(directory / f"the {role}.toml")
        ends.append(lab.start(BUILD / "mrc_write_bw", "-p", lab.port, "-n", 1, "--config", config,
                              "--pcap", directory / f"{role} 1.pcap", host, "127.0.0.1",
                              MRC_STATE_DIR=str(directory)))
    assert [end.wait() for end in ends] == [0, 0], ends[0].output + ends[1].output
    assert "fd00::2" in lab.mrc("decode", directory / "server 1.pcap")


def test_unequal_mtus_settle_on_the_smaller(lab):
    assert lab.run("bw", "-n 10", server="-m 512")[0]["test_info"]["Mtu"] == 512
