"""Emulated PCI NICs under VFIO: two cables between four virtio NICs, and a fifth left alone."""
import re

import pytest
from conftest import BUILD, FULL
from guest import Guest

pytestmark = pytest.mark.skipif(not FULL, reason="boots a guest; part of --full")

SLOTS = {"a": (5, 7), "b": (6, 8)}
HUGEPAGES = "/sys/devices/system/node/node{}/hugepages/hugepages-2048kB/nr_hugepages"
NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    devices = []
    for slot in (5, 6, 7, 8, 9):
        devices += ["-netdev", f"hubport,id=cable{slot},hubid={(slot - 5) // 2}", "-device",
                    f"virtio-net-pci,id=nic{slot},netdev=cable{slot},addr={slot},romfile=,"
                    "disable-legacy=on,iommu_platform=on"]
    for node in (0, 1):
        devices += ["-object", f"memory-backend-ram,id=ram{node},size=1G",
                    "-numa", f"node,nodeid={node},memdev=ram{node},cpus={node}"]
    made = Guest(tmp_path_factory.mktemp("guest"), *devices)
    try:
        made.run("modprobe -a vfio-pci vfio_iommu_type1")
        for number, (host, slots) in enumerate(SLOTS.items(), 1):
            made.run(f"mrc init 00:0{slots[0]}.0 00:0{slots[1]}.0 --address fd00::{number} "
                     f"--config {host}.toml")
        yield made
    finally:
        made.close()


def doctor(guest, host="a", status=1, prefix="", flags=""):
    """Returns each failure, and its remedy."""
    output = guest.run(f"{prefix} timeout 200 mrc doctor --config {host}.toml {flags}", status)
    return re.findall(r"^FAIL +(.*)\n +-> (.*)", output, re.M)


def refusal(guest, prefix=""):
    return guest.run(f"{prefix} timeout 60 mrc_write_bw --config a.toml", status=1)


def test_a_bare_server_is_mended_by_the_doctors_own_commands(guest):
    assert "00:05.0 is bound to virtio-pci" in refusal(guest)
    for host in SLOTS:
        failures = doctor(guest, host)
        assert [text.split()[0] for text, _ in failures] == ["binding", "binding", "hugepages"]
        for _, remedy in failures[:2]:
            guest.run(f"({remedy})")
    assert "0 MiB of hugepages are free" in refusal(guest)
    guest.run(failures[2][1])
    assert doctor(guest, status=0) == []


def test_faults_of_an_ordinary_user(guest):
    assert re.search(r"/dev/vfio/\d+ cannot be opened: Permission denied", refusal(guest, NOBODY))
    failures = doctor(guest, prefix=NOBODY)
    assert [text.split()[0] for text, _ in failures] == ["permissions", "permissions", "memlock"]
    for _, remedy in failures[:2]:
        guest.run(remedy)
    assert re.search(r"allows 8 MiB to be pinned, and the ports need up to \d+",
                     refusal(guest, NOBODY))
    assert doctor(guest, status=0, prefix=f"prlimit --memlock=unlimited {NOBODY}") == []


def test_a_missing_dpdk_driver(guest):
    guest.run("cp -a /usr/lib/*/dpdk/pmds-*/ pmds; rm pmds/librte_net_virtio*")
    hide = "unshare -m sh -c 'mount --bind pmds /usr/lib/*/dpdk/pmds-*; exec \"$@\"' -"
    assert "DPDK has no driver that takes 0000:00:05.0" in refusal(guest, hide)
    assert "librte-net" in doctor(guest, prefix=hide)[0][1]


def test_a_wrong_address_and_a_pulled_cable(guest):
    guest.run("sed s/07.0/17.0/ a.toml >typo.toml")
    assert "no Ethernet device at 0000:00:17.0" in doctor(guest, "typo")[0][0]
    guest.set_link("nic7", "off")
    failures = doctor(guest)
    guest.set_link("nic7", "on")
    assert len(failures) == 1 and "00:07.0 (net_virtio), has no link" in failures[0][0]


def test_the_calls_that_only_a_pci_port_meets_may_fail(guest):
    calls = ["rte_eth_dev_callback_register", "rte_eth_dev_set_mtu", "rte_eth_promiscuous_disable",
             "rte_eth_dev_set_mc_addr_list", "rte_eth_dev_flow_ctrl_get"]
    guest.run("mrc init 00:05.0 --address fd00::1 --config one.toml")
    output = guest.run(f"MRC_CONFIG=one.toml {BUILD}/tests/failing_start calls {' '.join(calls)}")
    assert list(dict.fromkeys(re.findall(r"^(rte_\w+): ", output, re.M))) == calls


def await_log(guest, pattern):
    guest.run(f"seen=$(wc -l <b.log); timeout 100 sh -c \"until tail -n +$((seen + 1)) b.log | "
              f"grep -E '{pattern}'; do sleep 0.1; done\" || {{ cat a.log b.log; false; }}")


def test_a_verified_transfer_with_a_cable_pulled_and_put_back(guest):
    """All the hugepages are on the second NUMA node."""
    guest.run(f"echo 0 >{HUGEPAGES.format(0)}; echo 256 >{HUGEPAGES.format(1)}")
    tool = "timeout 250 mrc_write_bw --data_validation -D 25 --progress 250ms"
    guest.run(f"""{tool} --config a.toml >a.log 2>&1 & server=$!
        timeout 100 sh -c 'until grep -q Waiting a.log; do sleep 0.1; done'""")
    assert doctor(guest, "b", status=0, flags="--peer fd00::1") == []
    guest.run(f"{tool} --config b.toml --out_json 127.0.0.1 >b.log 2>&1 & client=$!")
    both_planes = r"[3-6][0-9.]+% +[3-6][0-9.]+%"
    await_log(guest, both_planes)
    guest.set_link("nic7", "off")
    await_log(guest, r"100[.0]*% +0[.0]*%")
    guest.set_link("nic7", "on")
    await_log(guest, both_planes)
    output = guest.run("wait $client && wait $server; s=$?; cat b.log perftest_out.json; (exit $s)")
    assert "Data validation : passed" in output and "Mtu             : 4096" in output
    assert '"links_lost": 1' in output and re.search(r'"port_updates_received": [1-9]', output)
    assert "virtio-pci" in guest.run("readlink /sys/bus/pci/devices/0000:00:09.0/driver")


def test_unprivileged_processes_share_the_ports_through_the_server(guest):
    guest.run("""timeout 200 mrc_write_bw -p 21000 --config a.toml >alone.log 2>&1 & alone=$!
        timeout 100 sh -c 'until grep -q Waiting alone.log; do sleep 0.1; done'""")
    assert "start `mrc serve` first" in refusal(guest)
    guest.run("kill $alone; wait $alone; servers=")
    for host in SLOTS:
        guest.run(f"""timeout 280 mrc serve --config {host}.toml --group 65534 >{host}.log 2>&1 &
            servers="$servers $!"
            timeout 100 sh -c 'until grep -q Serving {host}.log; do sleep 0.1; done'""")
    stranger = NOBODY.replace("65534", "65533")
    assert "join the group" in refusal(guest, stranger)

    tool = f"prlimit --memlock=0 {NOBODY} timeout 200 mrc_write_bw --data_validation -b -n 100"
    guest.run("ends=")
    for port in (21001, 21002):
        guest.run(f"""{tool} -p {port} --config a.toml >a{port}.log 2>&1 & ends="$ends $!"
            timeout 100 sh -c 'until grep -q Waiting a{port}.log; do sleep 0.1; done'""")
    output = guest.run(f"""for port in 21001 21002; do
            {tool} -p $port --config b.toml 127.0.0.1 >b$port.log 2>&1 & ends="$ends $!"
        done; for end in $ends; do wait $end || echo FAILED; done; cat b2100?.log a2100?.log""")
    assert output.count("Data validation : passed") >= 2 and "FAILED" not in output, output
    assert "net_virtio" in output
    assert doctor(guest, status=0, prefix=NOBODY, flags="--peer fd00::2") == []
    assert len(re.findall(r"Frames: \d{4,} sent", guest.run(
        "kill $servers; wait $servers; cat a.log b.log"))) == 2
