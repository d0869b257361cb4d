"""The fabric of small.toml from `mrc plan`, with Linux's own uN as its switches."""
import re

import pytest
from conftest import FULL, ROOT
from guest import Guest

pytestmark = pytest.mark.skipif(not FULL, reason="boots a guest; part of --full")

SWITCHES = [f"p{plane}.t{tier}.{index}" for plane in (0, 1) for tier in (0, 1) for index in (0, 1)]


@pytest.fixture
def guest(tmp_path):
    made = Guest(tmp_path)
    yield made
    made.close()


def cable(guest, one, its_port, other, other_port):
    guest.run(f"ip link add {its_port} netns {one} mtu 9000 type veth "
              f"peer {other_port} netns {other} mtu 9000 && ip -n {one} link set {its_port} up")


def build_fabric(guest):
    guest.run(f"""modprobe -a veth dummy &&
        mrc plan {ROOT}/config/fabrics/small.toml -o . --format linux --port nic0 --port nic1 &&
        for name in h0 h1 h2 h3 {' '.join(SWITCHES)}; do ip netns add $name; done""")
    for plane in (0, 1):
        for host in range(4):
            cable(guest, f"h{host}", f"nic{plane}", f"p{plane}.t0.{host // 2}", f"eth{host % 2}")
        for t0, t1 in ((0, 0), (0, 1), (1, 0), (1, 1)):
            cable(guest, f"p{plane}.t0.{t0}", f"eth{2 + t1}", f"p{plane}.t1.{t1}", f"eth{t0}")
    for switch in SWITCHES:
        guest.run(f"ip netns exec {switch} sh {switch}.sh")
    cable(guest, "h0", "admin", "h2", "admin")
    guest.run("ip -n h0 address add 10.9.0.1/24 dev admin && "
              "ip -n h2 address add 10.9.0.2/24 dev admin && ip -n h2 link set admin up")


def await_data(guest, t1):
    """Until another megabyte has left that T1 for the receiver's T0."""
    sent = f"$(ip netns exec {t1} cat /sys/class/net/eth0/statistics/tx_bytes)"
    guest.run(f"goal=$(({sent} + 1000000)); while kill -0 $client && [ {sent} -lt $goal ]; "
              "do sleep 0.1; done; kill -0 $client || { cat h0.log h2.log; false; }")


def test_a_transfer_outlives_a_linux_switch(guest):
    build_fabric(guest)
    tool = "timeout 250 mrc_write_bw -D 20 -f 0 --data_validation --out_json"
    guest.run(f"""ip netns exec h0 {tool} --config h0.toml >h0.log 2>&1 & server=$!
        while kill -0 $server && ! grep -q Waiting h0.log; do sleep 0.2; done
        ip netns exec h2 {tool} --config h2.toml --out_json_file h2.json 10.9.0.1 >h2.log 2>&1 &
        client=$!""")
    for t1 in ("p0.t1.0", "p0.t1.1", "p1.t1.0", "p1.t1.1"):
        await_data(guest, t1)
    guest.run("ip -n p0.t1.0 link set eth0 down && ip -n p0.t1.0 link set eth1 down")
    await_data(guest, "p0.t1.1")
    report = guest.run("wait $client && wait $server && cat h2.json || "
                       "{ cat h0.log h2.log; false; }")
    for counter in ("bytes_verified", "evs_retired"):
        assert int(re.search(rf'"{counter}": *(\d+)', report)[1]) > 0, report
