"""`mrc decode` on frames that are cut, tagged or tunnelled. tshark and our dissector judge."""
import json
import subprocess

import captures as c
import pytest
from captures import Frame
from conftest import FULL, ROOT
from test_dissector import HEADERS, NOT_AS_ROOT
from test_wire import mrc_decode

OPCODES = [0xC6, 0xCB, 0xD1, 0xD8, 0xD9, 0xDC, 0xDD, 0xDE, 0xE3, 0xF0, 0xF1, 0xF3, 0xF7, 0xFC, 0xFE]
WRITE = c.ethernet(c.mrc_packet(0xCB, 4))
SACK = c.ethernet(c.srv6(c.mrc_packet(0xDC, 6)))


def decode(capture, *flags):
    done = mrc_decode(*flags, capture)
    assert (done.returncode, done.stderr) == (0, "")
    return [json.loads(line) if flags else line for line in done.stdout.splitlines()]


def tshark(capture, *fields):
    """Returns each frame's fields by name. Of a repeated field it returns the innermost."""
    done = subprocess.run(
        [*NOT_AS_ROOT, "tshark", "-n", "-X", f"lua_script:{ROOT}/wireshark/mrc.lua", "-r", capture,
         "-o", "ip.defragment:FALSE", "-o", "ipv6.defragment:FALSE", "-T", "fields",
         "-E", "occurrence=l", *(f"-e{field}" for field in ("_ws.lua.error", *fields))],
        capture_output=True, text=True, timeout=300, check=True)
    rows = [line.split("\t") for line in done.stdout.splitlines()]
    assert "Lua" not in done.stderr and not any(row[0] for row in rows)
    return [{name: value for name, value in zip(fields, row[1:]) if value} for row in rows]


def mrc_fields(frame):
    numbers = {f"mrc.{header}.{name}": value if isinstance(value, int) else int(value, 16)
               for header in HEADERS for name, value in frame.get(header, {}).items()}
    return numbers | {f"mrc.{name}": int(frame[f"{name}_hex"], 16) for name in ("payload", "icrc")
                      if frame.get(f"{name}_hex")}


def judged(capture):
    """Returns the JSON of `mrc decode`, once tshark has shown the same MRC fields in each frame."""
    decoded = decode(capture, "--json")
    names = {name for frame in decoded for name in mrc_fields(frame)}
    for frame, shown in zip(decoded, tshark(capture, *names, *(f"mrc.{h}" for h in HEADERS),
                                            "mrc.trimmed", "mrc.cut"), strict=True):
        assert [h for h in HEADERS if f"mrc.{h}" in shown] == [h for h in HEADERS if h in frame]
        assert mrc_fields(frame) == {
            name: int(shown[name], 16 if name in ("mrc.payload", "mrc.icrc") else 0)
            for name in names & shown.keys()}
        if "bth" in frame:
            assert ("mrc.cut" in shown) == (frame.get("error") in ("truncated", "fragment")), frame
            assert ("mrc.trimmed" in shown) == (
                frame["icrc_ok"] is None and "icrc_unchecked" not in frame), frame
    return decoded


@pytest.fixture
def save(tmp_path):
    def write(frames):
        (tmp_path / "c.pcapng").write_bytes(c.pcapng(frames))
        return tmp_path / "c.pcapng"
    return write


def test_a_packet_reads_the_same_in_every_wrapping(save):
    packets = [c.mrc_packet(opcode, version) for opcode in OPCODES for version in (4, 6)]
    packets += [c.srv6(packet) for packet in packets[:4]]
    trimmed = [c.mrc_packet(0xC6, 4, c.TRIMMED)[:48], c.mrc_packet(0xDE, 6, c.TRIMMED)[:-4],
               c.srv6(c.mrc_packet(0xC6, 6)[:68], c.TRIMMED)]
    frames = [c.ethernet(packet) for packet in packets + trimmed]
    decoded = judged(save([wrap(frame) for wrap in c.WRAPPINGS.values() for frame in frames]))
    for frame in decoded:
        for key in ("encapsulation", "eth", "vlan"):
            frame.pop(key, None)
    plain = decoded[:len(frames)]
    assert [frame["icrc_ok"] for frame in plain] == [True] * len(packets) + [None] * len(trimmed)
    for number, name in enumerate(c.WRAPPINGS):
        assert decoded[number * len(frames):][:len(frames)] == plain, name


def test_every_header_is_shown_at_every_snap_length(save):
    whole = [Frame(c.ethernet(c.mrc_packet(opcode, 6))) for opcode in OPCODES] + [Frame(SACK)]
    whole += [wrap(frame) for name, wrap in c.WRAPPINGS.items() if "FCS" not in name
              for frame in ([WRITE, SACK] if FULL else [WRITE])]
    frames = [frame.snapped(size) for frame in whole for size in range(1, len(frame.data))]
    capture = save(frames)
    for frame, fields, line in zip(frames, judged(capture), decode(capture), strict=True):
        reason = f"{len(frame.data)} of {len(frame.data) + frame.lost} bytes were captured"
        assert (fields["error"], fields["icrc_ok"], fields["icrc_unchecked"]) == (
            "truncated", None, reason)
        assert line.endswith(f"[iCRC not checked: {reason}]")
        assert "bth" not in fields or f" psn {fields['bth']['psn']} " in line
        # The RETH of a SEND or a response has an offset and no key.
        assert "reth" not in fields or f" rkey {fields['reth']['r_key']:#x} " in line or (
            fields["bth"]["opcode"] >= 0xE0 and " offset " in line)


def test_a_mirror_that_truncates_hides_no_header(save):
    """The capture holds all that the switch sent, so only the packet's own lengths tell."""
    whole = [WRITE, SACK, c.ethernet(c.mrc_packet(0xDD, 4))]
    capture = save([c.WRAPPINGS[name](frame[:size]) for name in ("plain", "ERSPAN II", "Mellanox")
                    for frame in whole for size in range(len(frame) - 40, len(frame))])
    decoded = judged(capture)
    assert {(frame["error"], frame["icrc_unchecked"]) for frame in decoded} == {
        ("truncated", "the frame is shorter than its headers say")}
    assert "immdt" in decoded[39] and " bytes 15/" in decode(capture)[39]


def test_a_cut_that_spares_the_icrc_leaves_it_checked(save):
    damaged = WRITE[:-8] + bytes([WRITE[-8] ^ 1]) + WRITE[-7:]
    frames = [Frame(WRITE, lost=4), Frame(damaged, lost=4), c.WRAPPINGS["VXLAN"](damaged)]
    assert [frame["icrc_ok"] for frame in decode(save(frames), "--json")] == [True, False, False]


def test_the_headers_of_tags_and_tunnels_are_listed(save):
    names = {"erspan.spanid": ("erspan", "session"), "erspan.vlan": ("erspan", "vlan"),
             "gre.key": ("gre", "key"), "gre.sequence_number": ("gre", "sequence"),
             "gre.proto": ("gre", "protocol"), "vxlan.vni": ("vxlan", "vni"),
             "geneve.vni": ("geneve", "vni"), "mpls.label": ("mpls", "label"),
             "sll.ifindex": ("sll", "ifindex"), "sll.pkttype": ("sll", "packet_type")}
    capture = save([wrap(WRITE) for wrap in c.WRAPPINGS.values()])
    decoded = dict(zip(c.WRAPPINGS, decode(capture, "--json")))
    for (wrapping, frame), shown in zip(decoded.items(), tshark(capture, *names), strict=True):
        ours = {name: layer[key] for layer in frame.get("encapsulation", [])
                for name, (header, key) in names.items()
                if layer["header"] == header and key in layer}
        assert ours == {name: int(value, 0) for name, value in shown.items()}, wrapping
    assert [layer["header"] for layer in decoded["mirrored VXLAN"]["encapsulation"]] == [
        "eth", "ipv4", "gre", "erspan", "eth", "ipv4", "udp", "vxlan"]
    assert (decoded["QinQ"]["encapsulation"][0]["id"], decoded["QinQ"]["vlan"]["id"]) == (100, 7)
    assert decode(capture)[-1].endswith(" [ERSPAN from 192.0.2.1] [VXLAN from 192.0.2.1]")


def test_options_and_fragments_leave_the_icrc_unchecked(save):
    datagram = WRITE[34:]
    hop_by_hop, authentication = bytes([17, 0, 1, 4, 0, 0, 0, 0]), bytes([17, 4]) + bytes(22)
    with_options = [c.ipv4(17, datagram, options=b"\1\1\1\0"), c.ipv6(0, hop_by_hop + datagram),
                    c.ipv6(43, c.srh(17) + datagram), c.ipv6(51, authentication + datagram),
                    c.ipv6(44, bytes([17]) + bytes(7) + datagram)]
    first = [c.ipv4(17, datagram[:48], fragment=0x2000),
             c.ipv6(44, bytes([17, 0, 0, 1, 0, 0, 0, 9]) + datagram[:48]),
             c.ipv4(47, c.gre(0x6558, WRITE)[:88], fragment=0x2000)]
    # These hold what looks like a whole datagram.
    later = [c.ipv4(17, datagram, fragment=6),
             c.ipv6(44, bytes([17, 0, 0, 48, 0, 0, 0, 9]) + datagram)]
    decoded = judged(save([Frame(c.ethernet(packet)) for packet in with_options + first + later]))
    assert [(frame.get("error"), "immdt" in frame) for frame in decoded] == (
        [(None, True)] * 5 + [("fragment", True)] * 3 + [("fragment", False)] * 2)
    assert all(frame["icrc_ok"] is None and frame["icrc_unchecked"] for frame in decoded)


def test_srv6_inside_another_ipv6_tunnel_keeps_its_path(save):
    trimmed = c.srv6(c.mrc_packet(0xC6, 6)[:68], c.TRIMMED)
    whole, cut = judged(save([Frame(c.ethernet(c.ipv6(41, packet, net=0x20)))
                              for packet in (SACK[14:], trimmed)]))
    assert whole["icrc_ok"] and whole["outer_ipv6"]["dst"] == "fc00::2" and "srh" in whole
    assert cut["outer_ipv6"]["dscp"] == c.TRIMMED and "error" not in cut


def test_other_traffic_and_faults_are_named(save):
    expected = {
        Frame(c.ethernet(c.ipv6(6, bytes(500)))).snapped(64): "not MRC",
        Frame(c.ethernet(c.ipv4(1, bytes(64), fragment=6))): "not MRC",
        c.WRAPPINGS["VXLAN"](c.ethernet(bytes(28), 0x0806)): "not MRC",
        Frame(bytes(20), c.PPP): "unknown link type [iCRC not checked: the link type is PPP]",
        Frame(WRITE[:22] + b"\1" + WRITE[23:]): "the IPv4 checksum is wrong]",
        Frame(WRITE[:39] + b"\1" + WRITE[40:]): "the UDP length differs from the IP length]",
        c.tagged("8100 0001" * 60000)(WRITE): "the frame has too many headers]",
    }
    for line, ending in zip(decode(save(list(expected))), expected.values(), strict=True):
        assert line.endswith(ending)
