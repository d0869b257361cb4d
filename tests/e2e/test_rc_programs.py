"""Debian's programs for SEND, READ, atomics, SRQs and UD, unmodified, under `mrc run`."""
import json

import pytest
from conftest import BUILD, FULL, ROOT
from test_dissector import check, dissect
from test_verbs import ROUTES
from test_wire import mrc_decode

TOOLS = {"send_bw": ["-b", "-e", "-q 4", "--use-srq", "-b -q 4 --use-srq", "-c UD",
                     "-c UD -b -q 2"],
         "send_lat": ["-e", "--use-srq", "-c UD", "-c UD --use-srq"],
         "read_bw": ["-b", "-e", "-q 4"], "read_lat": ["-e"],
         "atomic_bw": ["-b", "-e", "-q 4", "-A CMP_AND_SWAP"], "atomic_lat": ["-e"]}
RUNS = [(tool, flags) for tool, variants in TOOLS.items() for flags in ["", *variants]]
FAULT = "loss=1%,reorder=10%"


@pytest.mark.parametrize("tool,flags", RUNS)
def test_perftest(lab, tool, flags):
    assert len(lab.perftest("auto", tool, f"-n 200 {flags}")) == 1


# UD repairs no loss, so its tests would wait for ever.
@pytest.mark.parametrize("tool,flags", [run for run in RUNS if "UD" not in run[1]])
def test_perftest_with_loss_and_reordering(lab, tool, flags):
    if flags and not FULL:
        pytest.skip("the flags run with faults as part of --full")
    lab.environment["MRC_FAULT"] = FAULT
    assert len(lab.perftest("auto", tool, f"-n 200 {flags}")) == 1


@pytest.mark.skipif(not FULL, reason="the sweeps are part of --full")
@pytest.mark.parametrize("tool", ["send_bw", "read_bw"])
def test_every_size(lab, tool):
    lab.environment["MRC_FAULT"] = FAULT
    assert len(lab.perftest("auto", tool, "-a -n 20")) == 23


@pytest.mark.parametrize("tool", ["send_bw", "read_bw"])
def test_a_plane_is_cut_at_both_ends(lab, tool):
    lab.environment["MRC_FAULT"] = "down=1ms..60s,plane=1"
    assert len(lab.perftest("auto", tool, "-n 2000")) == 1


@pytest.mark.parametrize("kind", ["rc", "srq", "ud"])
@pytest.mark.parametrize("route", ROUTES)
def test_ping_pong(lab, route, kind):
    # The provider route has no completion channels.
    command = [f"ibv_{kind}_pingpong", "-d", "mrc0", "-g", 0, "-p", lab.port, "-n", 100, "-c",
               *(["-e"] if route == "standin" else [])]
    server = lab.under(route, *command)
    lab.await_listener(server)
    client = lab.under(route, *command, "127.0.0.1")
    assert [client.wait(), server.wait()] == [0, 0], server.output + client.output
    assert "100 iters" in client.output and "invalid data" not in server.output


def test_the_edge_cases_have_their_recorded_outcomes(lab):
    if not FULL:
        pytest.skip("one case waits for the retries to run out; part of --full")
    program = lab.under("auto", BUILD / "tests/edge_cases", "mrc0", 0, 20, MRC_LOG="off")
    assert program.wait() == 0, program.output
    assert program.output == (ROOT / "tests/edge_cases/mrc0.txt").read_text()


@pytest.mark.parametrize("tool,flags,words", [
    ("send_bw", "-s 9001", "SEND_LAST qp"), ("send_bw", "-c UD", "DATAGRAM qp"),
    ("read_bw", "-s 9001", "read 1 offset 8192 bytes 809/9001"), ("atomic_bw", "", " add 0x1")])
def test_decode_and_the_dissector_agree(lab, tool, flags, words):
    command = [f"ib_{tool}", "-F", "-d", "mrc0", "-p", lab.port, "-n", 5, *flags.split()]
    server = lab.start(BUILD / "mrc", "run", *command)
    lab.await_listener(server)
    client = lab.start(BUILD / "mrc", "run", "--pcap", "c.pcap", *command, "127.0.0.1")
    assert [client.wait(), server.wait()] == [0, 0], client.output
    capture = lab.directory / "c.pcap"
    assert words in mrc_decode(capture).stdout
    decoded = map(json.loads, mrc_decode("--json", capture).stdout.splitlines())
    for shown, fields in zip(dissect(capture), decoded, strict=True):
        assert fields["icrc_ok"]
        check(shown, fields)
