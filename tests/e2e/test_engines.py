"""Several engines, and an application's own EAL, within this host."""
import os
import subprocess

import pytest
from conftest import BUILD

CORES = ",".join(str(core) for core in (sorted(os.sched_getaffinity(0)) * 2)[:2])


@pytest.mark.parametrize("flags", ["", "--write_with_imm -e", "--fault loss=1%,reorder=10%"])
def test_two_engines_at_each_end(lab, flags):
    totals = lab.run("bw", f"-n 300 -q 4 -b --data_validation --cores {CORES} {flags}")[0]["mrc"]
    assert totals["bytes_verified"] == 2 * 4 * 300 * 65536 and totals["evs_used"] == 256
    assert totals["frames_handed_over"] > 0 and totals["drops"]["unknown_qp"] == 0


def test_unequal_numbers_of_engines(lab):
    report = lab.run("bw", "-n 300 -q 3 --data_validation", server=f"--cores {CORES},{CORES}")[0]
    assert [engine["packets_received"] > 4800 for engine in report["mrc"]["engines"]] == [
        True, True, True, False]


def test_each_engine_on_queues_of_its_own(lab):
    """vhost and virtio-user, which have several. The client's QPs are made in the other order."""
    for name, port in (("server", "net_vhost0,iface=vhost.socket"),
                       ("client", "net_virtio_user0,path=vhost.socket")):
        (lab.directory / f"{name}.toml").write_text(
            f'[device]\naddress = "fd00::{len(port)}"\n[[port]]\ndevice = "{port},queues=3"\n')
    flags = "-n 100 -q 6 -b --data_validation"
    server = lab.tool("bw", f"{flags} --config server.toml --cores {CORES}")
    server.await_output("Waiting")
    client = lab.tool("bw", f"{flags} --config client.toml --cores {CORES} 127.0.0.1")
    assert [client.wait(), server.wait()] == [0, 0], server.output + client.output


def test_in_an_application_that_has_started_dpdk(lab):
    command = [BUILD / "tests/own_eal", "--no-huge", "-m", "128", "--no-pci", "--no-shconf",
               "--no-telemetry", "--vdev=net_null0", f"--lcores=0@({CORES})"]
    with subprocess.Popen(["timeout", "60", *command], env=lab.environment, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as application:
        assert application.stdout.readline() == "mrc0 has 4 planes, and I have 1 ports\n"
        doctor = lab.start(BUILD / "mrc", "doctor", "--peer", "fd00:6d:7263::1")
        assert doctor.wait() == 0 and doctor.output.count("full frames") == 4, doctor.output
    assert application.returncode == 0
