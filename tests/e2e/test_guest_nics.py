"""A new user's first run, on each model of NIC that QEMU emulates, with DPDK's real driver for it.

Two NICs of a model share a hub, which is their cable. Hosts a and b are two configs in one guest.
"""
import functools
import pathlib
import re
import tempfile
import warnings

import pytest
from conftest import FULL
from guest import EmulatorFroze, Guest

pytestmark = pytest.mark.skipif(not FULL, reason="boots a guest; part of --full")

# Each model has its QEMU device and its DPDK driver.
MODELS = {
    "virtio": ("virtio-net-pci,disable-legacy=on,iommu_platform=on", "net_virtio"),
    "virtio with an MTU of 1500": (
        "virtio-net-pci,disable-legacy=on,iommu_platform=on,host_mtu=1500", "net_virtio"),
    "e1000e": ("e1000e", "net_e1000_em"),
    "igb": ("igb", "net_e1000_igb"),
    "igb virtual function": ("igb", "net_e1000_igb_vf"),
    "vmxnet3": ("vmxnet3", "net_vmxnet3"),
}
FAMILIES = {"IPv6": ("", ""), "IPv4": ("--address 10.1.0.1", "--address 10.1.0.2")}
PCI = "/sys/bus/pci/devices"


class Servers:
    def __init__(self, directory, model, iommu=True):
        device, self.driver = MODELS[model]
        self.path_mtu = 1024 if "1500" in model else 4096
        devices = []
        for number in (1, 2):
            devices += ["-device", f"pcie-root-port,id=slot{number},slot={number},chassis={number}",
                        "-netdev", f"hubport,id=cable{number},hubid=0", "-device",
                        f"{device},id=nic{number},bus=slot{number},netdev=cable{number},romfile="]
        self.make_guest = lambda: Guest(pathlib.Path(tempfile.mkdtemp(dir=directory)), *devices,
                                        iommu=iommu)
        self.boot()

    def boot(self):
        self.guest = self.make_guest()
        self.run = self.guest.run
        self.ports = ["0000:01:00.0", "0000:02:00.0"]

    def set_up(self):
        if self.driver.endswith("_vf"):
            self.use_virtual_functions()
        self.follow_the_doctor()

    def use_virtual_functions(self):
        """The kernel keeps the physical functions, and does not trust the virtual ones."""
        self.run("modprobe igb")
        self.parents = [self.run(f"ls {PCI}/{port}/net").strip() for port in self.ports]
        for number, (port, parent) in enumerate(zip(self.ports, self.parents)):
            self.ports[number] = self.run(
                f"""echo 1 >{PCI}/{port}/sriov_numvfs && ip link set {parent} mtu 9000 up &&
                ip link set {parent} vf 0 mac 02:00:00:00:01:0{number} &&
                basename $(readlink {PCI}/{port}/virtfn0)""").strip()

    def init(self, flags=("", "")):
        """Writes both configs, and returns a's address."""
        for host, port, own in zip("ab", self.ports, flags):
            self.run(f"mrc init {port} {own} --force --config {host}.toml")
        return re.search(r'address = "(.*)"', self.run("cat a.toml"))[1]

    def follow_the_doctor(self, hosts="ab"):
        self.init()
        for host in hosts:
            output = self.run(f"timeout 200 mrc doctor --config {host}.toml", status=1)
            for remedy in re.findall(r"^FAIL .*\n +-> (.*)", output, re.M):
                self.run(f"({remedy})")

    def serve(self, command):
        self.run(f"""MRC_CONFIG=a.toml timeout 250 {command} >a.log 2>&1 & server=$!
            while kill -0 $server && ! ss -ltn | grep -q :18515; do sleep 0.2; done""")

    def connect(self, command):
        return self.run(f"""MRC_CONFIG=b.toml timeout 250 {command} 127.0.0.1 && wait $server ||
            {{ cat a.log; kill $server; wait $server; false; }}""")

    def await_line(self, log, pattern, first_line=1):
        self.run(f"""timeout 100 sh -c "until tail -n +{first_line} {log} | grep -qE '{pattern}'; do
            sleep 0.1; done" || {{ cat a.log b.log; false; }}""")

    def await_new(self, log, pattern):
        self.await_line(log, pattern, f"$(($(wc -l <{log}) + 1))")

    def pair(self, command):
        self.serve(command)
        return self.connect(command)


@pytest.fixture(scope="module", params=MODELS)
def servers(request, tmp_path_factory):
    made = Servers(tmp_path_factory.mktemp("guest"), request.param)
    try:
        made.set_up()
        yield made
    finally:
        made.guest.close()


def again_if_the_emulator_freezes(test):
    """A guest at times freezes whole while a NIC is opened or closed. The cause is not known."""
    @functools.wraps(test)
    def run(servers, **parameters):
        try:
            test(servers, **parameters)
        except EmulatorFroze as failure:
            warnings.warn(f"the test runs again in a new guest; the first froze after:\n{failure}")
            servers.guest.close()
            servers.boot()
            servers.set_up()
            test(servers, **parameters)
    return run


def path_mtu(output):
    return int(re.search(r"Mtu +: (\d+)", output)[1])


def run_perftest(servers):
    """After the transfer perftest calibrates its clock, and gives up if the host pauses a vCPU."""
    for _ in range(3):
        try:
            return servers.pair("mrc run ib_write_bw")
        except AssertionError as failure:
            if "Correlation coefficient" not in str(failure):
                raise
    pytest.fail("perftest could not calibrate its clock in three runs")


# This comes first, so that perftest's query is the first that the ports ever get.
@pytest.mark.parametrize("family", FAMILIES)
@again_if_the_emulator_freezes
def test_perftest(servers, family):
    servers.init(FAMILIES[family])
    output = run_perftest(servers)
    assert re.search(r"^ 65536 +5000 ", output, re.M), output
    assert path_mtu(output) == servers.path_mtu


@pytest.mark.parametrize("family", FAMILIES)
@again_if_the_emulator_freezes
def test_the_doctor_and_a_verified_transfer(servers, family):
    peer = servers.init(FAMILIES[family])
    servers.serve("mrc_write_bw --data_validation")
    servers.await_line("a.log", "Waiting")
    findings = servers.run(f"timeout 200 mrc doctor --config b.toml --peer {peer} || "
                           "{ kill $server; false; }")
    output = servers.connect("mrc_write_bw --data_validation")
    assert "they pass both ways" in findings and f"({servers.driver})" in findings
    assert "Data validation : passed" in output and path_mtu(output) == servers.path_mtu


@pytest.mark.parametrize("family", FAMILIES)
@again_if_the_emulator_freezes
def test_latency(servers, family):
    servers.init(FAMILIES[family])
    output = servers.pair("mrc_write_lat")
    assert re.search(r" 2 +1000 +\d", output), output


@again_if_the_emulator_freezes
def test_a_vlan(servers):
    servers.init(["--vlan 7"] * 2)
    assert "Data validation : passed" in servers.pair("mrc_write_bw --data_validation -n 100")


@again_if_the_emulator_freezes
def test_a_virtual_function_outlasts_its_physical_functions_restart(servers):
    if not servers.driver.endswith("_vf"):
        pytest.skip("only a virtual function has a physical function")
    servers.init()
    tool = "mrc_write_bw --data_validation --run_infinitely -u 20 --progress 250ms"
    # A plane's share counts resends too, so only the rate shows that data arrives.
    moving = "[1-9][0-9.]* Gb/s"
    servers.serve(tool)
    servers.run(f"MRC_CONFIG=b.toml timeout 250 {tool} 127.0.0.1 >b.log 2>&1 & client=$!")
    try:
        servers.await_new("b.log", moving)
        servers.run(f"ip link set {servers.parents[0]} down")
        servers.await_new("b.log", " 0.00 Gb/s")
        servers.run(f"ip link set {servers.parents[0]} up")
        servers.await_line("a.log", "been reset")
        servers.await_new("b.log", moving)
    finally:
        servers.run("kill $client $server; wait")


def test_a_virtual_machine_without_an_iommu(tmp_path):
    """Most cloud instances are such machines."""
    servers = Servers(tmp_path, "e1000e", iommu=False)
    try:
        servers.follow_the_doctor("a")
        servers.follow_the_doctor()
        assert "bound to uio_pci_generic" in servers.run("timeout 200 mrc doctor --config a.toml")
        assert "Data validation : passed" in servers.pair("mrc_write_bw --data_validation -n 100")
    finally:
        servers.guest.close()
