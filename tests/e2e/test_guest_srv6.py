"""Fabrics from `mrc plan` whose switches are network namespaces, with Linux's own uN forwarding.

The switches are configured by the Linux output, or by FRR from the FRR output.
"""
import re

import pytest
from conftest import FULL, ROOT
from guest import Guest, debian_13

pytestmark = pytest.mark.skipif(not FULL, reason="boots a guest; part of --full")

# Each link is a host or switch, its port, the switch above it, and that switch's port.
SMALL_LINKS = [
    link for plane in (0, 1) for link in
    [(f"h{host}", f"nic{plane}", f"p{plane}.t0.{host // 2}", f"eth{host % 2}") for host in range(4)]
    + [(f"p{plane}.t0.{t0}", f"eth{2 + t1}", f"p{plane}.t1.{t1}", f"eth{t0}")
       for t0 in (0, 1) for t1 in (0, 1)]]
SMALL_FLAGS = f"{ROOT}/config/fabrics/small.toml --port nic0 --port nic1"

# Hosts 0 and 2 are in different pods. Unlike small.toml, this fabric sends an SRH.
THREE_TIERS = '[fabric]\nkind = "three-tier"\nradix = 4\nhosts = 4\nhosts_per_t0 = 1\nt1s = 1\n' \
              't2s = 1\nsrh = true\n'
THREE_TIER_LINKS = (
    [(f"h{host}", "nic0", f"p0.t0.{host}", "eth0") for host in range(4)]
    + [(f"p0.t0.{t0}", "eth1", f"p0.t1.{t0 // 2}", f"eth{t0 % 2}") for t0 in range(4)]
    + [(f"p0.t1.{t1}", "eth2", "p0.t2.0", f"eth{t1}") for t1 in (0, 1)])


@pytest.fixture
def guest(tmp_path):
    made = Guest(tmp_path)
    yield made
    made.close()


def configure_linux(guest, switches):
    for switch in switches:
        guest.run(f"ip netns exec {switch} sh {switch}.sh")


def configure_frr(guest, switches):
    """Runs the commands in each config's comments, and has a new FRR load the config."""
    root = debian_13()
    guest.run(f"""for at in run tmp var/tmp var/lib/frr; do mount -t tmpfs frr {root}/$at; done &&
        for at in proc dev; do mount --bind /$at {root}/$at; done &&
        cp *.conf {root}/run && mkdir -m 777 {root}/run/frr""")
    for switch in switches:
        inside = f"timeout 200 ip netns exec {switch} chroot {root}"
        guest.run(f"sed -n 's/^!   //p' {switch}.conf | ip netns exec {switch} sh -e")
        # zebra goes first: staticd in FRR 10.3 loses a SID that it cannot hand to zebra at once.
        for daemon in ("zebra", "mgmtd", "staticd"):
            guest.run(f"{inside} /usr/lib/frr/{daemon} -d -N {switch.replace('.', '')}")
        guest.run(f"{inside} vtysh -N {switch.replace('.', '')} -f /run/{switch}.conf")
    for switch in switches:
        await_frr_routes(guest, switch)


def await_frr_routes(guest, switch):
    """Waits until the kernel has the switch's SID and a route for each of its ports."""
    guest.run(f"""wanted=$(grep -cE '^ *(sid|ipv6 route) ' {switch}.conf)
        installed() {{ [ $(ip -n {switch} -6 route | grep -c '^fcbb.* nhid ') = $wanted ]; }}
        for try in $(seq 120); do installed && break; sleep 0.5; done
        installed || {{ ip -n {switch} -6 route; false; }}""")


def build_fabric(guest, plan_flags, links, switch_format):
    """The switches' ports are left down and at the default MTU, for their configs to change."""
    names = sorted({name for link in links for name in link[::2]})
    guest.run(f"""modprobe -a veth dummy &&
        mrc plan {plan_flags} -o . --format {switch_format} --interface 'eth{{}}' &&
        for name in {' '.join(names)}; do ip netns add $name; done""")
    for lower, its_port, upper, upper_port in links:
        guest.run(f"ip link add {its_port} netns {lower} type veth peer {upper_port} netns {upper}")
        if lower.startswith("h"):
            guest.run(f"ip -n {lower} link set {its_port} mtu 9000 up")
    configure = {"linux": configure_linux, "frr": configure_frr}[switch_format]
    configure(guest, [name for name in names if name.startswith("p")])
    guest.run("""ip link add admin netns h0 type veth peer admin netns h2 &&
        ip -n h0 address add 10.9.0.1/24 dev admin && ip -n h0 link set admin up &&
        ip -n h2 address add 10.9.0.2/24 dev admin && ip -n h2 link set admin up""")


def start_transfer(guest, flags):
    tool = f"timeout 250 mrc_write_bw {flags} --data_validation --out_json"
    guest.run(f"""ip netns exec h0 {tool} --config h0.toml >h0.log 2>&1 & server=$!
        while kill -0 $server && ! grep -q Waiting h0.log; do sleep 0.2; done
        ip netns exec h2 {tool} --config h2.toml --out_json_file h2.json 10.9.0.1 >h2.log 2>&1 &
        client=$!""")


def await_data(guest, t1):
    """Waits until another megabyte has left that T1 for the receiver's T0."""
    sent = f"$(ip netns exec {t1} cat /sys/class/net/eth0/statistics/tx_bytes)"
    guest.run(f"goal=$(({sent} + 1000000)); while kill -0 $client && [ {sent} -lt $goal ]; "
              "do sleep 0.1; done; kill -0 $client || { cat h0.log h2.log; false; }")


def finish_transfer(guest):
    """Returns the numbers in the client's report, by name."""
    report = guest.run("wait $client && wait $server && cat h2.json || "
                       "{ cat h0.log h2.log; false; }")
    return {name: int(number) for name, number in re.findall(r'"(\w+)": *(\d+)', report)}


@pytest.mark.parametrize("switch_format", ["linux", "frr"])
def test_a_transfer_outlives_a_linux_switch(guest, switch_format):
    build_fabric(guest, SMALL_FLAGS, SMALL_LINKS, switch_format)
    start_transfer(guest, "-D 20 -f 0")
    for t1 in ("p0.t1.0", "p0.t1.1", "p1.t1.0", "p1.t1.1"):
        await_data(guest, t1)
    guest.run("ip -n p0.t1.0 link set eth0 down && ip -n p0.t1.0 link set eth1 down")
    await_data(guest, "p0.t1.1")
    report = finish_transfer(guest)
    assert report["bytes_verified"] > 0 and report["evs_retired"] > 0, report


def test_a_transfer_crosses_three_tiers_of_frr(guest):
    """A T1 has two SIDs here, and a path between pods uses both."""
    guest.run(f"printf '%s' '{THREE_TIERS}' >fabric.toml")
    build_fabric(guest, "fabric.toml --port nic0", THREE_TIER_LINKS, "frr")
    start_transfer(guest, "-s 65536 -n 100")
    assert finish_transfer(guest)["bytes_verified"] >= 65536 * 100
