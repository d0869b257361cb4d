"""PCI ports on the fake of tests/fake_nic, which has the habits of real drivers."""
import json
import re
import subprocess

import pytest
from conftest import BUILD
from network import Network

PORTS = {"a": "0000:0a:00.0", "b": "0000:0b:00.0"}


class Hosts:
    """Hosts a and b have one port each, so a transfer ends only if that port works."""

    def __init__(self, lab):
        self.lab = lab
        self.network = Network(lab)
        self.network.shell("""ip link set lo up; mount -t tmpfs none /sys/bus
            mount -t tmpfs none /sys/kernel/mm; cd /sys/kernel/mm
            mkdir -p hugepages/hugepages-2048kB
            echo 512 >hugepages/hugepages-2048kB/free_hugepages""")
        for port in PORTS.values():
            self.network.shell(f"""mkdir -p /sys/bus/pci/devices/{port}/uio/null
                cd /sys/bus/pci/devices/{port}; echo 0x020000 >class; ln -s igb_uio driver
                echo 0x1234 | tee vendor >device; touch resource; head -c 256 /dev/zero >config""")
        self.init()

    def init(self, *flags):
        for number, (host, port) in enumerate(PORTS.items(), 1):
            init = self.start(host, "", "mrc", "init", port, "--address", f"fd00::{number}",
                              "--force", *flags)
            assert init.wait() == 0, init.output

    def start(self, host, habits, program, *flags):
        return self.network.start(None, "env", f"LD_PRELOAD={BUILD}/tests/libfake_nic.so",
                                  BUILD / program, *flags,
                                  MRC_CONFIG=f"{host}.toml", FAKE_NIC=habits)

    def pair(self, habits, *command):
        server = self.start("a", habits, *command)
        self.lab.await_listener(server, 18515)
        client = self.start("b", habits, *command, "127.0.0.1")
        assert [client.wait(), server.wait()] == [0, 0], server.output + client.output
        return server.output, client.output

    def transfer(self, habits, *flags):
        """Returns the receiver's output, and the path MTU."""
        output, _ = self.pair(habits, "mrc_write_bw", "--data_validation", "-n", 200, "--out_json",
                              *flags)
        report = json.loads((self.lab.directory / "perftest_out.json").read_text())
        assert report["mrc"]["bytes_verified"] == 200 * 65536
        return output, int(report["test_info"]["Mtu"])

    def first_query(self, habits):
        query = self.start("a", habits, "mrc", "run", "ibv_devinfo")
        assert query.wait() == 0, query.output
        return int(re.search(r"active_mtu:\s+(\d+)", query.output)[1]), query.output


@pytest.fixture
def hosts(lab):
    return Hosts(lab)


@pytest.mark.parametrize("habits, path_mtu", [
    ("", 4096), ("buffer=1024", 4096), ("buffer=2048 needs_scatter=1", 4096),
    ("max_mtu=4187", 2048), ("accepted_mtu=4200", 4096), ("accepted_mtu=1500", 1024)])
def test_a_transfer_has_the_largest_path_mtu_that_the_nic_carries(hosts, habits, path_mtu):
    output, chosen = hosts.transfer(habits)
    assert chosen == path_mtu
    assert ("in place of 4334" in output) == ("accepted_mtu" in habits)
    assert output.endswith("closed\n")


def test_gve_gets_no_frame_that_its_driver_cannot_chain(hosts):
    dpdk = subprocess.check_output(["pkg-config", "--modversion", "libdpdk"], text=True)
    chains = tuple(map(int, dpdk.split(".")[:2])) >= (23, 7)
    _, chosen = hosts.transfer(f"driver=net_gve buffer=4096 cannot_chain={int(not chains)}")
    assert chosen == (4096 if chains else 2048)


def test_perftest_learns_the_mtu_from_its_first_query(hosts):
    _, output = hosts.pair("max_mtu=1460", "mrc", "run", "ib_write_bw", "-F", "-n", 100)
    assert "Mtu             : 1024" in output


def test_a_query_takes_the_ports_once_and_never_from_a_job(hosts):
    mtu, output = hosts.first_query("max_mtu=3000")
    assert (mtu, output.count("started")) == (2048, 1)
    # The NIC has changed meanwhile, which the job finds out.
    hosts.start("a", "max_mtu=1500", "mrc_write_bw").await_output("Waiting")
    mtu, output = hosts.first_query("max_mtu=1500")
    assert (mtu, output.count("started")) == (1024, 0)


def test_a_port_that_the_kernel_shares_keeps_the_kernels_mtu(hosts):
    hosts.network.shell("ip link add eth7 up mtu 2500 type veth peer eth8; "
                        f"mkdir -p /sys/bus/pci/devices/{PORTS['a']}/net/eth7")
    mtu, output = hosts.first_query("interface=eth7")
    assert (mtu, output.count("started")) == (2048, 0)
    assert hosts.transfer("interface=eth7")[1] == 2048


@pytest.mark.parametrize("habits", ["", "strips_tags=1 buffer=2048"])
def test_a_vlan_is_registered_with_the_nic(hosts, habits):
    hosts.init("--vlan", 7)
    hosts.transfer(habits)


def test_firmware_commands_do_not_stop_the_engine(hosts):
    job = hosts.start("a", "slow=1", "mrc_write_bw", "-n", 100)
    job.await_that(lambda output: output.count("answered a slow link query") >= 2)
    stat = hosts.start("a", "", "mrc", "stat", "--json")
    assert stat.wait() == 0, stat.output + job.output
    assert re.search(r'"nic_missed": ?7', stat.output), stat.output
    client = hosts.start("b", "slow=1", "mrc_write_bw", "-n", 100, "127.0.0.1")
    assert [client.wait(), job.wait()] == [0, 0], job.output + client.output


def test_the_backlog_is_counted_by_time_and_not_for_each_burst(hosts):
    job = hosts.start("a", "flood=20000", "mrc_write_bw")
    job.await_output("counted its backlog")
    counts, microseconds = map(int, re.search(r"(\d+) times in (\d+) us", job.output).groups())
    assert 0 < counts <= microseconds / 50 + 2


def test_the_driver_may_use_the_pool_from_its_own_thread(hosts):
    hosts.transfer("churn=1")


@pytest.mark.parametrize("failed_resets", [0, 1])
def test_a_transfer_outlasts_a_reset(hosts, failed_resets):
    hosts.init("--vlan", 7)
    output, _ = hosts.transfer(f"reset_after=1000 failed_resets={failed_resets}")
    assert "port 0000:0a:00.0 has been reset" in output
    assert output.count("stays down until a reset works") == failed_resets
    assert re.findall(r"hears (\d) groups", output)[:3] == ["3", "0", "3"]


def test_a_port_that_hangs_without_an_event_is_reset(hosts):
    server = hosts.start("a", "", "mrc_write_bw", "--data_validation", "-u", 22)
    hosts.lab.await_listener(server, 18515)
    client = hosts.start("b", "reset_after=100 hangs_silently=1", "mrc_write_bw",
                         "--data_validation", "-u", 22, "127.0.0.1")
    assert [client.wait(), server.wait()] == [0, 0], server.output + client.output
    assert client.output.count("has a link but sends nothing") == 1
    # The other port heard nothing for as long, but its NIC was sending.
    assert "reset" not in server.output


def test_a_transfer_outlasts_the_drivers_own_recovery(hosts):
    output, _ = hosts.transfer("recover_after=1000")
    assert "port 0000:0a:00.0 has recovered" in output
    assert re.findall(r"hears (\d) groups", output) == ["3", "0", "3"]
