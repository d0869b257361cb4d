"""Kernel interfaces as planes, on networks made of Linux's own links, bridges and routers."""
import json

import pytest
from conftest import BUILD
from network import ADDRESSES, join
from operations import UNTIL_STOPPED, await_shares, await_status, stop_transfer


def test_a_run_waits_for_a_plane_whose_neighbour_answers_late(net):
    join(net, "back to back", device="evs = 2")
    flags = ["-n", "5", "-s", "64"]
    ends = (net.tool("a", "mrc_write_bw", *flags, "--fault", "delay=300ms,plane=1"),
            net.tool("b", "mrc_write_bw", *flags, "--out_json", "10.255.0.1"))
    assert [end.wait() for end in ends] == [0, 0], ends[0].output + ends[1].output
    totals = json.loads((net.lab.directory / "perftest_out.json").read_text())["mrc"]
    assert totals["evs_used"] == 2  # one on each plane


@pytest.mark.parametrize("mtu,path_mtu", [(1500, 1024), (9000, 4096)])
@pytest.mark.parametrize("family", [4, 6])
@pytest.mark.parametrize("topology", ["back to back", "bridge", "router"])
def test_verified_transfer(net, topology, family, mtu, path_mtu):
    join(net, topology, family, mtu)
    totals = net.transfer("-n 300")
    assert (totals["bytes_verified"], totals["mtu"]) == (300 * 65536, path_mtu)

    ends = net.start_transfer(f"{UNTIL_STOPPED} --progress 50ms")
    # A busy kernel may hold one link's frames back, and the QP then rightly prefers the other link
    # for a while. The shares of a short transfer therefore need not be even.
    await_shares(ends[1], lambda shares: min(shares) > 40)
    if topology != "router":
        await_shares(ends[0], lambda shares: min(shares) > 40)
    stop_transfer(net.lab, ends)


def test_srv6_with_vlan_tags_through_a_bridge(net):
    join(net, "bridge", mtu=1500, port="vlan = 7", device='routing = "srv6"')
    assert net.transfer()["mtu"] == 1024
    net.configure("b", "fd00::2", ["vlan = 8"] * 2, 'routing = "srv6"')
    server = net.tool("a", "mrc_write_bw")
    server.await_output("Waiting")
    # A NIC that filters VLANs would otherwise drop the tag.
    assert "promiscuity 1" in net.shell("ip -d link show p0", "a")
    doctor = net.tool("b", "mrc", "doctor", "--peer", "fd00::1")
    assert doctor.wait() == 1 and "is not found on the link" in doctor.output, doctor.output


def test_a_path_that_drops_only_large_frames(net):
    join(net, "bridge")
    net.shell("for port in a0 a1; do ip link set $port mtu 1500; done", "middle")
    for end in net.start_transfer("-n 10"):
        assert end.wait(60) == 1 and "lower the path MTU with -m" in end.output, end.output


@pytest.mark.parametrize("topology", ["back to back", "bridge"])
def test_a_link_goes_down_and_comes_back(net, topology):
    join(net, topology)
    ends = net.start_transfer(f"{UNTIL_STOPPED} --progress 50ms")
    await_shares(ends[1], lambda shares: shares[1] > 30)
    net.shell("ip link set p1 down", "a")
    await_shares(ends[1], lambda shares: shares == [100, 0])
    # An end that left the plane at its peer's word hears of its own link from the kernel, late.
    unplugged = ends if topology == "back to back" else ends[:1]
    for end in unplugged:
        await_status(net.lab, end, lambda status: status["planes"][1]["links_lost"], net.enter)
    net.shell("ip link set p1 up", "a")
    await_shares(ends[1], lambda shares: shares[1] > 30)
    totals = stop_transfer(net.lab, ends)
    assert totals["planes"][1]["links_lost"] == len(unplugged)
    assert totals["port_updates_received"] > 0 and totals["qp_errors"] == 0


def test_loss_at_egress_costs_one_resend_each(net):
    join(net, "back to back")
    for host in "ab":
        for port in ("p0", "p1"):
            net.shell(f"""nft 'add table netdev loss
                add chain netdev loss {port} {{ type filter hook egress device {port} priority 0; }}
                add rule netdev loss {port} numgen inc mod 100 == 50 drop'""", host)
    totals = net.transfer("-n 3000")
    assert 0.008 <= totals["packets_resent"] / totals["packets_sent"] <= 0.02
    assert all(plane["nic_errors"] > 0 for plane in totals["planes"])


@pytest.mark.parametrize("family", [4, 6])
def test_a_router_can_ping_the_device_and_its_port(net, family):
    join(net, "router", family)
    net.tool("a", "mrc_write_bw").await_output("Waiting")
    for address in (ADDRESSES[family].format(1), "10.11.0.1" if family == 4 else "fd11::1"):
        assert " 0% packet loss" in net.shell(f"ping -c 2 -i 0.2 -s 3001 -w 20 {address}", "middle")


def test_two_engines_at_each_end(net):
    join(net, "back to back")
    totals = net.transfer("-n 200 -q 4 -b --cores 0,0")
    assert totals["frames_handed_over"] > 0 and totals["drops"]["unknown_qp"] == 0
    assert [engine["packets_received"] > 12800 for engine in totals["engines"]] == [True, True]


@pytest.mark.parametrize("tool,flags", [("bw", "--output=bandwidth --buffer 1M"),
                                        ("lat", "--output=latency")])
def test_the_bare_link(net, tool, flags):
    join(net, "router", family=4, mtu=1500)
    ends = [net.tool(host, f"mrc_write_{tool}", "--raw", "-D", "0.5", *flags.split(), *server)
            for host, server in (("a", []), ("b", ["10.255.0.1"]))]
    assert [end.wait() for end in ends] == [0, 0], ends[0].output + ends[1].output
    assert float(ends[0].output) == float(ends[1].output) > 0


def test_without_the_capability(net):
    join(net, "back to back")
    server = net.start("a", "setpriv", "--bounding-set=-net_raw", "--inh-caps=-net_raw",
                       BUILD / "mrc_write_bw", "--config", "a.toml")
    assert server.wait() == 1 and "CAP_NET_RAW" in server.output, server.output
