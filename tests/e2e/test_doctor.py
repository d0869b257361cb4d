"""mrc init and mrc doctor, on networks made of Linux's own links, bridges and routers."""
import re

import pytest
from live_fabric import Switch
from network import join
from operations import administrator


def complaints(net, status):
    """Runs the doctor on b against a job on a. Returns its lines on the peer that are not ok."""
    net.tool("a", "mrc_write_bw").await_output("Waiting")
    doctor = net.tool("b", "mrc", "doctor", "--peer", "fd00::1")
    assert doctor.wait() == status, doctor.output
    assert re.search(r"^\w+ +peer ", doctor.output, re.M), doctor.output
    return [" ".join(found.split())
            for found in re.findall(r"^(?:FAIL|WARN) +peer .*\n.*", doctor.output, re.M)]


def drop(net, port, condition):
    """The bridge or router drops the frames that come in on that port and meet the condition."""
    net.shell(f"""nft 'add table netdev faults
        add chain netdev faults {port} {{ type filter hook ingress device {port} priority 0; }}
        add rule netdev faults {port} {condition} drop'""", "middle")


def test_init_then_doctor(net):
    join(net, "bridge")
    for host in "ab":
        refused = net.tool(host, "mrc", "init", "p0", "p1")
        assert refused.wait() == 2 and "--force" in refused.output
        assert net.tool(host, "mrc", "init", "p0", "p1", "--force").wait() == 0
    config = (net.lab.directory / "a.toml").read_text()
    wrong = net.tool("a", "mrc", "init", "p0", "p7", "--force")
    assert wrong.wait() == 2 and "p7" in wrong.output
    assert (net.lab.directory / "a.toml").read_text() == config
    net.transfer()

    net.tool("a", "mrc_write_bw").await_output("Waiting")
    peer = re.search(r'address = "(.*)"', config)[1]
    doctor = net.tool("b", "mrc", "doctor", "--peer", peer, "--report")
    assert doctor.wait() == 0 and doctor.output.count("small and full frames") == 2, doctor.output
    report = (net.lab.directory / "mrc-report.txt").read_text()
    assert 'device = "p1"' in report and "small and full frames" in report

    net.shell("ip link set b0 mtu 3000", "middle")
    net.shell("ip link set p1 down", "b")
    doctor = net.tool("b", "mrc", "doctor", "--peer", peer)
    assert doctor.wait() == 1, doctor.output
    assert "set mtu = 2140" in doctor.output and "ip link set p1 up" in doctor.output


def test_doctor_names_a_gateway_that_does_not_answer(net):
    join(net, "router")
    net.shell("ip address flush dev a1", "middle")
    doctor = net.tool("a", "mrc", "doctor")
    assert doctor.wait() == 1, doctor.output
    assert "fd10::ff is at" in doctor.output and "fd11::ff does not answer" in doctor.output


def test_without_a_peer_the_doctor_says_that_the_path_is_unproved(net):
    join(net, "bridge")
    doctor = net.tool("a", "mrc", "doctor")
    assert doctor.wait() == 0 and re.search(r"WARN +peer.*\n.*--peer ADDRESS", doctor.output)


@pytest.mark.parametrize("topology", ["back to back", "bridge"])
def test_a_sound_network_draws_no_complaint(net, topology):
    join(net, topology)
    assert complaints(net, 0) == []


@pytest.mark.parametrize("port, limit, where, remedy", [
    ("b1", 1500, "of the path", "mtu = 1116"), ("b1", 4184, "of the path", "mtu = 2140"),
    ("a1", 1500, "on the way back", "mtu = 1116")])
def test_a_plane_that_drops_only_large_frames_is_named_with_its_mtu(
        net, port, limit, where, remedy):
    join(net, "bridge")
    drop(net, port, f"meta length > {limit}")
    [line] = complaints(net, 1)
    assert line.startswith("FAIL peer plane 1:") and remedy in line
    assert f"not IP packets of 4188 bytes: the MTU {where} is about {limit} " in line


def test_a_plane_with_a_small_mtu_on_some_paths(net):
    join(net, "bridge", device="evs = 16")
    drop(net, "b0", "meta length > 1500 udp sport & 1 == 0")
    [line] = complaints(net, 1)
    assert "plane 0: fd00::1 does not answer 0 of 200 small frames" in line
    assert "every path has an MTU of 4188" in line
    assert re.search(r"none of that size passes on \d+ of \d+ paths: p0/0x\w+[02468ace],", line)


@pytest.mark.parametrize("one_in, status, verdict", [(5, 1, "FAIL"), (150, 0, "WARN")])
def test_a_lossy_plane(net, one_in, status, verdict):
    join(net, "bridge")
    drop(net, "b1", f"udp dport 4971 numgen inc mod {one_in} == 3")
    [line] = complaints(net, status)
    assert re.match(rf"{verdict} peer plane 1: .* not answer [1-9]\d* of 200 small frames", line)


@pytest.mark.parametrize("ports, device, status, said", [
    (["", ""], "p_key = 0x8001", 1, "has the p_key 0x8001"),
    (["", "", ""], "", 1, "has 3 planes, and this host has 2"),
    (["mtu = 1500", ""], "", 0, "has a path MTU of 1024, and this host has 4096")])
def test_a_peer_with_other_settings(net, ports, device, status, said):
    join(net, "bridge")
    net.shell("ip link add p2 mtu 9000 type veth peer p3", "a")
    net.configure("a", "fd00::1", ports, device)
    assert [said in line for line in complaints(net, status)] == [True, True]


@pytest.mark.parametrize("next_hop", ["", 'next_hop = "fd11::77"'])
def test_a_peer_that_answers_but_has_no_way_to_send_data(net, next_hop):
    join(net, "router")
    config = net.lab.directory / "a.toml"
    config.write_text(config.read_text().replace('next_hop = "fd11::ff"', next_hop))
    net.shell("ip -6 route del fd00::1 via fd10::1", "middle")
    lines = complaints(net, 1)
    assert len(lines) == 2 and all("has no next hop for data" in line for line in lines)


def test_crossed_cables(net):
    net.cable("a", "p0", "b", "p1")
    net.cable("a", "p1", "b", "p0")
    for number, host in enumerate("ab", 1):
        net.configure(host, f"fd00::{number}")
    assert "plane 0: fd00::1 receives it on its plane 1" in complaints(net, 0)[0]


def test_a_router_that_joins_the_planes(net):
    join(net, "router")
    [line] = complaints(net, 0)
    assert "plane 1: fd00::1 receives it on its plane 0" in line


def test_a_dead_path_of_a_planned_fabric_is_named(lab):
    administrator(lab)
    switch = Switch(lab)
    lab.tool("bw", "--config h0.toml --bind_source_ip 127.0.0.1").await_output("Waiting")
    peer = re.search(r'address = "(.*)"', (lab.directory / "h0.toml").read_text())[1]
    doctor = ("doctor", "--config", "h2.toml", "--peer", peer)
    switch.command("silent p1.t0.0-t1.1")
    [line] = re.findall("^FAIL.*", lab.mrc(*doctor, status=1), re.M)
    assert re.search(r"plane 1: .* on 1 of 2 paths: p1/0x\w{8} via p1.t1.1$", line)
    lab.mrc("ctl", "deny", "p1.t1.1", "--config", "h2.toml")
    lab.mrc(*doctor)


def test_the_evs_of_a_dead_ecmp_path_are_named(net):
    join(net, "bridge", device="evs = 16")
    drop(net, "b1", "udp dport 4971 udp sport & 1 == 0")
    [line] = complaints(net, 1)
    evs = re.findall(r"p(\d)/(0x\w+)", line)
    assert evs and all(plane == "1" and int(ev, 16) % 2 == 0 for plane, ev in evs)


def test_the_doctor_beside_a_job_on_the_default_device(lab):
    ends = lab.pair("bw", "-D 150 --rate_limit 0.1")
    ends[1].await_output("#bytes")
    output = lab.mrc("doctor")
    assert output.count(" is up") == 4 and "0 warnings, 0 failures" in output
    for end in (1, 2):
        assert lab.mrc("doctor", "--peer", f"fd00:6d:7263::{end}").count("pass both ways") == 4
    assert [end.popen.poll() for end in ends] == [None, None]


def test_the_doctor_takes_the_free_end_only_to_probe_the_other(lab):
    server = lab.tool("bw", "--bind_source_ip 127.0.0.1")
    server.await_output("Waiting")
    assert f"process {server.popen.pid} has them" in lab.mrc("doctor")
    assert lab.mrc("doctor", "--peer", "fd00:6d:7263::1").count("pass both ways") == 4


def test_the_doctor_beside_programs_that_have_no_qp_yet(lab):
    for _ in range(64):
        lab.start("/usr/bin/python3", "-c", f"""import ctypes, time
mrc = ctypes.CDLL("{lab.programs}/libmrc.so")
mrc.ibv_get_device_list.restype = ctypes.POINTER(ctypes.c_void_p)
mrc.ibv_open_device.restype = ctypes.c_void_p
devices = mrc.ibv_get_device_list(ctypes.byref(count := ctypes.c_int()))
context = mrc.ibv_open_device(ctypes.c_void_p(devices[count.value - 1]))
mrc.ibv_alloc_pd(ctypes.c_void_p(context))
print("ready", flush=True)
time.sleep(150)""").await_output("ready")
    assert "hold all ends" in lab.mrc("doctor")
