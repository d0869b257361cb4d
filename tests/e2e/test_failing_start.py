"""Each allocation and each call in the making of a device fails once, with no crash and no leak."""
import re

import pytest
from conftest import BUILD, FULL, SEED
from network import Network

DEVICE = '[device]\naddress = "fd00::1"\ncores = [0, 0]\n[[port]]\nrx_descriptors = 64\ndevice = '
NULL = "net_null0,no-rx=1"


@pytest.mark.parametrize("port, what, expected", [
    (None, "allocations", ""), (None, "calls", "pthread_create"),
    (NULL, "allocations", ""), (NULL, "calls", "rte_eth_dev_start: ends"),
    ("p0", "allocations", ""), ("p0", "calls", "setsockopt: ends")])
def test_one_failure_after_another(lab, port, what, expected):
    if port and (port, what) != (NULL, "calls") and not FULL:
        pytest.skip("other kinds of port are part of --full")
    command = [BUILD / "sanitize/tests/failing_start", what]
    if what == "allocations":
        command.append(1 if FULL else 16)
    elif not FULL:
        command += ["rte_eth_dev_start", "rte_mempool_register_ops", "pthread_create"]
    if port:
        (lab.directory / "mrc.toml").write_text(f'{DEVICE}"{port}"')
        lab.environment.update(MRC_CONFIG="mrc.toml", MRC_FAULT="loss=1%", MRC_PCAP="frames.pcap")
    if port == "p0":
        network = Network(lab)
        network.shell("ip link add p0 up type veth peer p1")
        command = network.enter + command
    process = lab.start(*command, MRC_LOG="off", MRC_TEST_SEED=SEED)
    assert process.wait(600) == 0 and expected in process.output, process.output
    # DPDK 26.03 has no room for our kind of mempool.
    if port and what == "calls":
        assert "rte_mempool_register_ops: works" in process.output, process.output
    summary = re.search(r"(\d+) failures, and the device worked after (\d+)", process.output)
    print(summary[0])
    assert int(summary[1]) > int(summary[2]) > 0
