"""A real process against an independent peer, over veth, in the awkward cases."""
import itertools
import json
import random
import socket
import struct
import time

import pytest
from conftest import BUILD, SEED, Lab
from independent_peer import (ACK, ASK, FIRST, LAST, LAST_IMM, MIDDLE, NACK, ONLY, ONLY_IMM, OUR_QP,
                              PROBE, REQUEST, RESENT, RESPONSE, SACK, WRAP, Peer)
from network import Network

START = WRAP - 2  # every test crosses the wrap
WRITES = (FIRST, MIDDLE, LAST, ONLY)
SOURCE = bytes(i % 251 for i in range(65536))
FLUSHED = 5
HAND_OVER = """import socket
ports = [socket.socket(socket.AF_PACKET, socket.SOCK_RAW) for plane in (0, 1)]
for plane, port in enumerate(ports):
    port.bind((f"p{plane}", 0x86DD))
caller = socket.socket(socket.AF_UNIX)
caller.connect("sockets")
socket.send_fds(caller, [b"."], [port.fileno() for port in ports])"""


class Puppet:
    def __init__(self, process):
        self.process = process

    def __call__(self, *words):
        lines = self.process.output.count("\n")
        self.process.popen.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        self.process.await_that(lambda output: output.count("\n") > lines)
        return self.process.output.splitlines()[lines]

    def memory(self, offset, length):
        return bytes.fromhex(self("dump", offset, length))

    def completion(self):
        """Its id, its status and its immediate."""
        deadline = time.monotonic() + 20
        while not (line := self("poll")):
            assert time.monotonic() < deadline
        return tuple(map(int, line.split()))


@pytest.fixture(scope="module")
def cabled(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("peer"))
    try:
        net = Network(lab)
        net.add_hosts("a", "b")
        for port in ("p0", "p1"):
            net.cable("a", port, "b", port)
            net.shell(f"ip link set {port} address 02:00:00:00:00:01", "a")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(lab.directory / "sockets"))
            listener.listen()
            assert net.start("b", "/usr/bin/python3", "-c", HAND_OVER).wait() == 0
            ports = socket.recv_fds(listener.accept()[0], 1, 2)[1]
        yield net, [socket.socket(fileno=port) for port in ports]
    finally:
        lab.close()


@pytest.fixture
def ends(cabled, request):
    net, sockets = cabled
    choices = {"log": "off", "udp_port": 4971, "keys": "", "plain": 0,
               **getattr(request, "param", {})}
    port = "" if choices["udp_port"] == 4971 else f"udp_port = {choices['udp_port']}\n"
    net.configure("a", "fd00::1", ['next_hop = "02:02:02:02:02:02"'] * 2, port + choices["keys"])
    puppet = Puppet(net.start("a", BUILD / "tests/puppet", MRC_CONFIG="a.toml",
                              MRC_LOG=choices["log"]))
    peer = Peer(sockets, bytes([2, 0, 0, 0, 0, 1]), choices["udp_port"])
    peer.address, peer.key = map(int, puppet("register").split())
    peer.their_qp = int(puppet("recreate", choices["plain"]))
    puppet("connect", OUR_QP, START)
    peer.settle()
    peer.heard.clear()
    yield puppet, peer
    puppet.process.popen.kill()
    puppet.process.wait()


def test_a_message_backwards_over_two_planes_completes_once(ends):
    puppet, peer = ends
    puppet("receive", 9)
    data = random.Random(SEED).randbytes(515)
    peer.write(START + 2, 512, data[512:], LAST_IMM, 515, immediate=77, plane=1)
    sack = peer.expect(SACK, plane=1)
    assert (sack.cack, sack.trigger, sack.waiting, sack.qp) == (START - 1, 3, 1, OUR_QP)
    assert (sack.entropy, sack.mpr, sack.dscp, sack.units) == (0xABCDC123, 0, 48, 1)
    assert sack.qps == (OUR_QP & 0xFFFF) << 16 | peer.their_qp & 0xFFFF
    peer.write(START + 1, 256, data[256:512], MIDDLE, 515, flags=RESENT)
    sack = peer.expect(SACK, flags=RESENT)
    assert sack.marked - {sack.cack} == {START + 1, 0} and puppet("poll") == ""

    peer.write(START, 0, data[:256], FIRST, 515, flags=0)
    assert peer.expect(ACK, psn=0).msn == 1 and peer.expect(SACK, cack=0).waiting == 0
    assert puppet.completion() == (9, 0, 77) and puppet.memory(0, 516) == data + b"\0"
    puppet("receive", 10)
    peer.write(START + 2, 512, b"old", LAST_IMM, 515, immediate=78)
    peer.expect(ACK, psn=0)
    assert puppet("poll") == "" and puppet.memory(512, 3) == data[512:]


def test_the_edges_of_the_window(ends):
    puppet, peer = ends
    for place, ahead in enumerate((127, 128, 2 ** 23 - 1, -1, 1 - 2 ** 23)):
        peer.heard.clear()
        peer.write(START + ahead, place, b"x")
        peer.settle()
        assert bool(peer.heard) == (ahead <= 127)
    assert puppet.memory(0, 5) == b"x\0\0\0\0"


@pytest.mark.parametrize("dscp, reason, cut", [(47, 1, 14 + 48 + 20), (49, 2, None)])
def test_a_trimmed_packet_is_nacked_and_never_placed(ends, dscp, reason, cut):
    puppet, peer = ends
    peer.write(START, 0, b"x" * 200, dscp=dscp, cut=cut, flags=RESENT)
    nack = peer.expect(NACK)
    assert (nack.reason, nack.psn, nack.nacked, nack.flags) == (reason, START, START, RESENT)
    assert (nack.udp_length, nack.entropy, nack.cc_type) == (244, 0xABCDC123, 0x20)
    assert puppet.memory(0, 200) == bytes(200)


def test_marks_probes_and_endpoint_requests_are_answered(ends):
    peer = ends[1]
    peer.write(START, 0, b"x", flags=0, ecn=3)
    assert peer.expect(SACK).mark == 1
    for dscp in (0, 48):
        peer.send(PROBE, 99, struct.pack("!4xH10x", 500 + dscp), dscp=dscp)
        assert peer.expect(SACK, answers_probe=True, trigger=500 + dscp).cack == START
    for operation in (0, 1):
        peer.send(REQUEST, 0x4242, struct.pack("!xB2xI4x2H", operation, 3, 1234, 1), qp=2, plane=1)
        answer = peer.expect(RESPONSE, psn=0x4242, qp=2, plane=1)
        assert (answer.body[1], answer.body[28:30]) == (operation << 2, (1234).to_bytes(2, "big"))


@pytest.mark.parametrize("syndrome, fault", [
    (0x61, {"opcode": 0xC4}), (0x61, {"opcode": FIRST, "length": 999}), (0x62, {"key": 1}),
    (0x62, {"offset": 131070}), (0x62, {"offset": -1}),
    (0x63, {"opcode": ONLY_IMM, "immediate": 1})])
def test_each_nak_that_we_send(ends, syndrome, fault):
    puppet, peer = ends
    peer.write(START, 8, b"good")
    peer.write(**{"psn": START + 1, "offset": 0, "payload": b"bad!", **fault})
    assert peer.expect(ACK, syndrome=syndrome).psn == START + 1
    peer.write(START + 2, 4, b"late")
    peer.settle()
    assert puppet.memory(4, 8) == b"\0\0\0\0good"
    assert syndrome == 0x63 or puppet.memory(0, 4) == bytes(4)


def test_a_stale_key_an_old_qp_number_and_a_stranger_place_nothing(ends):
    puppet, peer = ends
    peer.write(START, 0, b"stranger", source="fd00::3")
    old_qp, peer.their_qp = peer.their_qp, int(puppet("recreate"))
    puppet("connect", OUR_QP, START)
    peer.write(START, 0, b"old qp", qp=old_qp)
    peer.settle()
    assert peer.heard == []
    puppet("register")
    peer.write(START, 0, b"old key")
    peer.expect(ACK, syndrome=0x62)
    assert puppet.memory(0, 8) == bytes(8)


@pytest.mark.parametrize("ends", [{"log": "warn"}], indirect=True)
def test_a_flood_neither_starves_a_qp_nor_fills_the_log(cabled, ends):
    (net, sockets), (puppet, peer) = cabled, ends
    chance = random.Random(SEED)
    for packet in range(100):
        for _ in range(30):
            sound = peer.frame(REQUEST, 5, b"\0\1" + bytes(14), qp=2,
                               source=f"fd01::{chance.randrange(65536):x}")
            for junk in (sound, sound[:chance.randrange(14, len(sound))] + chance.randbytes(30)):
                sockets[0].send(junk)
        peer.write(START + packet, packet, b"x")
        peer.expect(ACK, psn=(START + packet) % WRAP)
        peer.heard.clear()
    assert puppet.memory(0, 100) == b"x" * 100 and puppet.process.output.count("\n") == 4
    reader = net.tool("a", "mrc", "stat", "--json", "-i", "1ms")
    assert reader.wait() == 0, reader.output
    assert sum(json.loads(reader.output)["processes"][0]["drops"].values()) > 1000


@pytest.mark.parametrize("swapped", [False, True], ids=["our-reading", "the-other"])
def test_a_hole_is_resent_and_only_the_transport_ack_completes(ends, swapped):
    puppet, peer = ends
    puppet("write", 1, 1000)
    packets = [peer.expect(*WRITES, psn=(START + i) % WRAP) for i in range(4)]
    assert [(each.opcode, each.address, each.key, each.length) for each in packets] == [
        (opcode, 0x1000 + 256 * i, 0x77, 1000)
        for i, opcode in enumerate((FIRST, MIDDLE, MIDDLE, LAST))]
    assert b"".join(each.payload for each in packets) == SOURCE[:1000]
    assert packets[3].flags & ASK and {each.plane for each in packets} == {0, 1}

    while not any(each.opcode == MIDDLE and each.flags & RESENT for each in peer.heard):
        probe = peer.expect(PROBE)
        peer.sack(probe, START, (0, 1), swapped, mpr=swapped, plane=1 - probe.plane)
        peer.settle()
    again = peer.expect(MIDDLE)
    assert (again.psn, again.payload) == (START + 1, SOURCE[256:512])
    peer.sack(again, 1, swapped=swapped)
    peer.settle()
    assert puppet("poll") == ""
    peer.ack(1, plane=1 - packets[3].plane)
    assert puppet.completion()[:2] == (1, 0)


@pytest.mark.parametrize("ends", [{"udp_port": 4791, "keys": 'ev_high_half = "udp_port"'}],
                         indirect=True)
def test_the_other_udp_port_and_order_of_an_ev(ends):
    puppet, peer = ends
    peer.udp_port = 4971
    peer.write(START, 0, b"usual")
    peer.udp_port = 4791
    peer.write(START, 8, b"other", bits=0x40)  # a solicited event, if `m` came first
    sack = peer.expect(SACK, cack=START)
    assert (sack.udp_port, sack.entropy) == (4791, 0xC123ABCD)
    assert puppet.memory(0, 13) == bytes(8) + b"other"


@pytest.mark.parametrize("ends, first_bit", [({}, 0), ({"keys": "first_port_bit = 1"}, 1)],
                         indirect=["ends"])
def test_both_readings_of_a_port_status_mask(cabled, ends, first_bit):
    puppet, peer = ends
    first_psns = itertools.count(START, 4)

    def planes_used_when_only_up(plane):
        """A port status report expires after a second, so a slower attempt is made again."""
        for psn in itertools.islice(first_psns, 20):
            began = time.monotonic()
            peer.send(REQUEST, 9, struct.pack("!4xI8x", 1 << first_bit + plane), qp=2)
            peer.expect(RESPONSE, psn=9)
            puppet("write", 1, 1000)
            used = {peer.expect(*WRITES, psn=(psn + i) % WRAP).plane for i in range(4)}
            report_held = time.monotonic() - began < 1
            peer.ack(psn + 3)
            assert puppet.completion()[1] == 0
            if report_held:
                return used
        pytest.fail("the port status report expired during each of 20 writes")

    for plane in (0, 1):
        assert planes_used_when_only_up(plane) == {plane}
    try:
        assert cabled[0].tool("a", "mrc", "ctl", "port", "down", "p0").wait() == 0
        assert peer.expect(REQUEST, plane=1).body[4:8] == struct.pack("!I", 2 << first_bit)
    finally:
        assert cabled[0].tool("a", "mrc", "ctl", "port", "up", "p0").wait() == 0


@pytest.mark.parametrize("operation, dscp", [(0x04, 48), (0x10, 0)], ids=["ours", "the-other"])
def test_both_readings_of_an_endpoint_response(ends, operation, dscp):
    puppet, peer = ends
    puppet.process.popen.stdin.write(b"probe 1\n")
    while "answered" not in puppet.process.output:
        peer.settle()
        while any(each.opcode == REQUEST for each in peer.heard):
            peer.send(RESPONSE, peer.expect(REQUEST).psn, bytes([0, operation]) + bytes(34), qp=2,
                      dscp=dscp, plane=1)
    assert "unanswered" not in puppet.process.output


def test_the_requester_stays_within_the_window(ends):
    puppet, peer = ends
    puppet("write", 1, 130 * 256)
    packets = [peer.expect(*WRITES, psn=(START + i) % WRAP) for i in range(128)]
    peer.settle()
    assert packets[-1].flags & ASK
    assert not [each for each in peer.heard if each.opcode in WRITES and each.psn >= 126
                and not each.flags & RESENT]
    peer.ack(START)
    peer.expect(*WRITES, psn=126)
    peer.settle()
    assert not [each for each in peer.heard if each.opcode == LAST]


@pytest.mark.parametrize("reason", [0x01, 0x02, 0x06, 0x07, 0x0A, 0x0B])
def test_each_retriable_nack_draws_a_resend(ends, reason):
    puppet, peer = ends
    puppet("write", 1, 100)
    first = peer.expect(ONLY)
    peer.nack(first, reason, swapped=reason % 2, plane=1 - first.plane,
              udp_length=first.udp_length if reason <= 2 else None)
    again = peer.expect(ONLY)
    assert again.flags & RESENT and (again.psn, again.payload) == (START, SOURCE[:100])
    peer.ack(START)
    assert puppet.completion()[:2] == (1, 0)


@pytest.mark.parametrize("syndrome, reason, status", [
    (0x61, None, 9), (0x62, None, 10), (0x63, None, 11), (None, 0x19, 11), (None, 0x55, 7)])
def test_each_fatal_answer_ends_its_request_and_flushes_the_rest(ends, syndrome, reason, status):
    puppet, peer = ends
    for number in range(3):
        puppet("write", number, 100)
    second = peer.expect(ONLY, psn=START + 1)
    peer.ack(START)
    if syndrome:
        peer.ack(START + 1, syndrome)
    else:
        peer.nack(second, reason)
    assert [puppet.completion()[:2] for _ in range(3)] == [(0, 0), (1, status), (2, FLUSHED)]
